import type { LocalArray } from '../local/array.js';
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
  if (!spec.partial && spec.dims.every(({ cuts }) => cuts.length === 2))
    return `Tensor ${spec}\n${labelled('  ', locals[0])}`;

  const ranks = dispatcher.mover.lockstep.ranksOf(spec.mesh);
  const lines = ranks.slice(0, MOST_SHARDS).map((rank, i) => {
    const { offset, shape } = spec.boxOf(rank);
    return labelled(
      `  rank ${rank} [${offset.map((start, d) => `${start}:${start + shape[d]}`).join(', ')}] `,
      locals[i],
    );
  });
  if (ranks.length > MOST_SHARDS) lines.push(`  ... and ${ranks.length - MOST_SHARDS} more ranks`);
  return [`Tensor ${spec}`, ...lines].join('\n');
}
