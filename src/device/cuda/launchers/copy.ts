import { itemSize } from '../../../dtype.js';
import { sameItems } from '../../../layout/shape.js';
import type { LocalArray } from '../../array.js';
import { cast, computeType, isImmediate, wordType, type Launchers, type Stream } from '../launch.js';
import { requireThat, stridesIn, Walk } from '../walk.js';

/** The most bytes that a thread moves at once. */
const WIDEST = 16;
/** `kSide` in `copy.cu`. */
const SIDE = 32;
/** A smaller copy gains nothing from tiles, and is not worth compiling their kernel for. */
const LEAST_TILED = 1024;

/** The walk in words of `WIDEST` bytes, if its rows are runs of them. The source's may also be one repeated element. */
function widened({ shape, strides, steps }: Walk, item: number, addresses: readonly number[]): Walk | undefined {
  const per = WIDEST / item;
  const last = shape.length - 1;
  const dense = addresses.map((_, k) => k);
  const fits =
    shape[last] % per === 0 &&
    dense.every((k) => steps[k] === 1 && addresses[k] % WIDEST === 0) &&
    strides.every((each, d) => d === last || dense.every((k) => each[k] % per === 0));
  if (!fits) return undefined;
  const operands = dense.map((k) => strides.map((each, d) => (d === last ? 1 : each[k] / per)));
  return Walk.inOrder(shape.with(last, shape[last] / per), operands);
}

function move(stream: Stream, out: LocalArray, source: LocalArray, walk: Walk): void {
  const { shape, strides, steps, size } = walk;
  const [item, word, to] = [itemSize(out.dtype), wordType(out.dtype), stream.addressOf(out)];
  if (strides.every(([, stride]) => stride === 0)) {
    const wide = widened(walk, item, [to]);
    if (wide) return stream.run('copy', 'sw::fillWide', stream.gridFor(wide.size), to, source, wide);
  } else {
    const from = stream.addressOf(source);
    const wide = widened(walk, item, [to, from]);
    if (wide) return stream.run('copy', 'sw::moveWide', stream.gridFor(wide.size), to, from, wide);
    const [across, last] = [strides.findIndex(([, stride]) => stride === 1), shape.length - 1];
    if (size >= LEAST_TILED && steps[0] === 1 && steps[1] > 1 && across >= 0) {
      const tiles = [shape[across], shape[last]].map((length) => Math.ceil(length / SIDE));
      const operands = [0, 1].map((k) => strides.map((each) => each[k]));
      const planes = Walk.inOrder(shape.with(across, 1).with(last, 1), operands);
      const grid = stream.gridFor(planes.size * tiles[0] * tiles[1], 1);
      const plane = [shape[across], shape[last], strides[across][0], steps[1]];
      return stream.run('copy', `sw::transpose<${word}>`, grid, to, from, planes, ...plane);
    }
  }
  stream.run('copy', `sw::move<${word}>`, stream.gridFor(size), out, source, 0, walk);
}

export const COPIES: Launchers<'copy' | 'copyReversed' | 'keepTriangle'> = {
  copy(stream, [out, given]) {
    const walk = Walk.over(out, given);
    if (walk.size === 0) return;
    const source = isImmediate(given) ? cast(given, out.dtype) : given;
    if (source.dtype === out.dtype) return move(stream, out, source, walk);
    stream.run('copy', `sw::cast<${computeType(source.dtype)}>`, stream.gridFor(walk.size), out, source, walk);
  },

  copyReversed(stream, [out, source], [mask]) {
    requireThat(
      out.dtype === source.dtype && sameItems(out.shape, source.shape),
      'the arrays differ in shape or dtype',
    );
    const { shape } = out;
    const strides = stridesIn(source, shape).map((stride, d) => ((Number(mask) >> d) & 1 ? -stride : stride));
    const first = strides.reduce((sum, stride, d) => sum + (stride < 0 ? (1 - shape[d]) * stride : 0), 0);
    const walk = Walk.along(shape, [out.strides, strides]);
    stream.run('copy', `sw::move<${wordType(out.dtype)}>`, stream.gridFor(walk.size), out, source, first, walk);
  },

  keepTriangle(stream, [out, source], [diagonal, upper]) {
    const { shape, ndim, dtype } = out;
    requireThat(
      ndim >= 2 && dtype === source.dtype && sameItems(shape, source.shape),
      'the arrays are no matrices of one shape and dtype',
    );
    // The third operand is the number of the diagonal that an element lies on.
    const walk = Walk.along(shape, [out.strides, source.strides, shape.map((_, d) => [1, -1][ndim - 1 - d] ?? 0)]);
    const edge = Math.min(Math.max(Number(diagonal), -shape[ndim - 2]), shape[ndim - 1]);
    stream.run(
      'copy',
      `sw::keepTriangle<${wordType(dtype)}>`,
      stream.gridFor(walk.size),
      out,
      source,
      walk,
      edge,
      upper,
    );
  },
};
