import { shardedAxes } from '../layout/spec.js';
import type { LocalArray } from '../local/array.js';
import { nameRanks } from './pictures/picture.js';
import type { Tensor } from './tensor.js';

const EDGE_ITEMS = 3;
const MOST_ITEMS = 200;
const MOST_SHARDS = 8;

function printItem(array: LocalArray): string {
  const value = array.item();
  if (typeof value !== 'number' || Number.isSafeInteger(value)) return Object.is(value, -0) ? '-0' : String(value);
  return String(Number(value.toPrecision(array.dtype === 'float64' ? 10 : 6)));
}

/** Long dims show their ends only, and a spent budget cuts off the rest, so that printing is quick at any size. */
function printArray(array: LocalArray, indent: number, abridged: boolean, budget: { items: number }): string {
  budget.items--;
  if (array.ndim === 0) return printItem(array);
  const [length] = array.shape;
  const parts: string[] = [];
  for (let i = 0; i < length; i++) {
    if (budget.items <= 0) {
      parts.push('...');
      break;
    }
    if (abridged && i === EDGE_ITEMS && length > 2 * EDGE_ITEMS) {
      parts.push('...');
      i = length - EDGE_ITEMS;
    }
    parts.push(printArray(array.select(0, i), indent + 1, abridged, budget));
  }
  return `[${parts.join(array.ndim > 1 ? `,\n${' '.repeat(indent + 1)}` : ', ')}]`;
}

function labelled(label: string, array: LocalArray): string {
  return (
    label +
    (array.size === 0 ? '[]' : printArray(array, label.length, array.size > MOST_ITEMS, { items: 4 * MOST_ITEMS }))
  );
}

/** The spec, and the values that this process holds. Never communicates. */
export function printTensor(tensor: Tensor): string {
  if (tensor.disposed || tensor.isStale)
    return `Tensor ${tensor.spec} <${tensor.disposed ? 'disposed' : 'out of date'}>`;
  const { spec, locals, dispatcher } = tensor.ready();
  const heading = `Tensor ${spec}${tensor.requiresGrad ? ', requiresGrad' : ''}`;
  if (locals.length === 0) return `${heading}\n  <held by other processes>`;
  if (!spec.partial && spec.dims.every(({ cuts }) => cuts.length === 2))
    return `${heading}\n${labelled('  ', locals[0])}`;

  // Replicas are shown once.
  const differing = [...shardedAxes(spec), ...(spec.partial?.axes ?? [])];
  const groups = new Map<number, { readonly ranks: number[]; readonly array: LocalArray }>();
  dispatcher.mover.lockstep.ranksOf(spec.mesh).forEach((rank, i) => {
    const shard = spec.mesh.indexOf(rank, differing);
    if (!groups.has(shard)) groups.set(shard, { ranks: [], array: locals[i] });
    groups.get(shard)!.ranks.push(rank);
  });
  const lines = [...groups.values()].slice(0, MOST_SHARDS).map(({ ranks, array }) => {
    const { offset, shape } = spec.boxOf(ranks[0]);
    const box = offset.map((start, d) => `${start}:${start + shape[d]}`).join(', ');
    return labelled(`  ${nameRanks(ranks)}${box ? ` [${box}]` : ':'} `, array);
  });
  if (groups.size > MOST_SHARDS) lines.push(`  ... and ${groups.size - MOST_SHARDS} more shards`);
  return [heading, ...lines].join('\n');
}
