import { itemSize, type DType } from '../../../dtype.js';
import { range, sameItems } from '../../../layout/shape.js';
import { LocalArray } from '../../array.js';
import { THREADS, wordType, type Launchers, type Stream } from '../launch.js';
import { requireSameShape, requireThat } from '../walk.js';

/** `kSortTile` in `sort.cu`. */
const TILE = 1024;

/** The C++ type of the keys that order a dtype. */
export function keyType(dtype: DType): string {
  return itemSize(dtype) === 8 ? 'uint64_t' : 'uint32_t';
}

/** The address of the places, in its row, of each contiguous row's first k elements. */
function order(stream: Stream, x: LocalArray, [rows, length, k]: readonly number[], descending: boolean): number {
  const key = keyType(x.dtype);
  const keptWith = (span: number): number => rows * Math.min(length, Math.ceil(length / span) * Math.min(span, k));
  let span = Math.min(TILE, 2 ** Math.ceil(Math.log2(length)));
  const lists = (): number[] =>
    [key === 'uint64_t' ? 8 : 4, 8].map((bytes) => x.device.allocate(bytes * keptWith(span)).address);
  let [sorted, spare] = [lists(), span < length ? lists() : []];
  const slots = rows * Math.ceil(length / span) * span;
  const grid = stream.gridFor(slots, TILE, Math.min(THREADS, slots));
  stream.run('sort', `sw::sortTiles<${key}>`, grid, rows, length, k, span, x, descending, sorted);
  for (; span < length; span *= 2) {
    stream.run('sort', `sw::mergeRuns<${key}>`, stream.gridFor(keptWith(span)), rows, length, k, span, sorted, spare);
    [sorted, spare] = [spare, sorted];
  }
  return sorted[1];
}

export const SORT: Launchers<'sort'> = {
  sort(stream, [values, indices, x, labels], scalars) {
    const [dim, descending, first] = scalars.map(Number);
    const [length, k] = [x.shape[dim], values.shape[dim]];
    requireSameShape(values, indices);
    requireThat(k <= length && sameItems(values.shape, x.shape.with(dim, k)), 'the lengths do not fit');
    requireThat(values.dtype === x.dtype && (labels ?? indices).dtype === 'int64', "the arrays' dtypes do not fit");
    if (values.size === 0) return;

    const dims = [...range(x.ndim).toSpliced(dim, 1), dim];
    const [rows, labelRows] = [x, labels?.expand(x.shape)].map((array) => array?.permute(dims).contiguous());
    const targets = [values, indices].map((array) => array.permute(dims));
    const results = targets.map((to) => (to.isContiguous ? to : LocalArray.empty(to.device, to.shape, to.dtype)));
    const sizes = [x.size / length, length, k];
    const places = order(stream, rows!, sizes, descending !== 0);
    const pointers = [stream.addressOf(results[0]), stream.pointerTo(results[1], 'int64')];
    const parameters = [sizes, length, places, rows, labelRows, first, pointers];
    stream.run('sort', `sw::takeSorted<${wordType(x.dtype)}>`, stream.gridFor(values.size), parameters);
    targets.forEach((to, i) => to === results[i] || to.assign(results[i]));
  },
};
