import type { LocalArray } from '../device/array.js';
import { shardedAxes, type Spec } from '../layout/spec.js';

const EDGE_ITEMS = 3;
const MOST_ITEMS = 200;
const MOST_SHARDS = 8;
const MOST_RANKS = 4;

/** Ranks in ascending order, in a few words. */
export function nameRanks(ranks: readonly number[]): string {
  if (ranks.length === 1) return `rank ${ranks[0]}`;
  const last = ranks[ranks.length - 1];
  if (ranks.length > 2 && last - ranks[0] === ranks.length - 1) return `ranks ${ranks[0]}-${last}`;
  if (ranks.length <= MOST_RANKS) return `ranks ${ranks.join(', ')}`;
  return `${ranks.length} ranks: ${ranks[0]}, ${ranks[1]} ... ${last}`;
}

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

/** The values that this process holds, which has these ranks. Never communicates. */
export function printShards(spec: Spec, locals: readonly LocalArray[], held: readonly number[]): string {
  if (locals.length === 0) return '  <held by other processes>';
  if (!locals[0].device.backend.hasData) return '  <no data>';
  if (!spec.partial && spec.dims.every(({ cuts }) => cuts.length === 2)) return labelled('  ', locals[0]);

  // Replicas are shown once.
  const differing = [...shardedAxes(spec), ...(spec.partial?.axes ?? [])];
  const groups = new Map<number, { readonly ranks: number[]; readonly array: LocalArray }>();
  held.forEach((rank, i) => {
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
  return lines.join('\n');
}
