import { isFloat, itemSize } from '../../../dtype.js';
import { LocalArray } from '../../array.js';
import type { KernelScalar } from '../../kernels.js';
import { wordType, type Launchers, type Parameter, type Stream } from '../launch.js';
import { indexAlong, requireThat, stridesIn, Walk } from '../walk.js';
import { SORT } from './sort.js';

/** How a domain, which is the output of a read or the values of a write, lies in the target. */
interface Addressing {
  /** `Indexed` in `indexed.cu`. */
  readonly along: Parameter;
  /** For each dim of the domain, the target's stride, or undefined if the target does not follow it. */
  readonly followed: readonly (number | undefined)[];
}

function addressing(
  [target, index, domain]: readonly LocalArray[],
  [first, whole, ...follows]: readonly KernelScalar[],
): Addressing {
  requireThat(index.dtype === 'int64' && target.dtype === domain.dtype, "the arrays' dtypes do not fit");
  const dims = follows.slice(0, target.ndim).map(Number);
  const indexed = dims.indexOf(-1);
  requireThat(indexed >= 0 && new Set(dims).size === target.ndim, 'one dim of the target must be indexed');
  requireThat(
    dims.every((d, t) => t === indexed || domain.shape[d] <= target.shape[t]),
    'the domain does not fit the target',
  );
  return {
    along: [first, whole, target.shape[indexed], target.strides[indexed]],
    followed: domain.shape.map((_, d) => target.strides[dims.indexOf(d)]),
  };
}

function write(stream: Stream, adds: boolean, arrays: readonly LocalArray[], scalars: readonly KernelScalar[]): void {
  const [target, index, values] = arrays;
  const { along, followed } = addressing(arrays, scalars);
  const [{ shape, strides }, { device }] = [values, target];
  const [inIndex, inTarget] = [stridesIn(index, shape), followed.map((stride) => stride ?? 0)];
  if (values.size === 0 || target.size === 0) return;
  // Along these dims one index serves a whole run of values, so they need no sorting.
  const runs = shape.map((_, d) => followed[d] !== undefined && inIndex[d] === 0);
  const entries = Walk.inOrder(
    shape.map((length, d) => (runs[d] ? 1 : length)),
    [inIndex, inTarget, strides],
  );
  const run = Walk.along(
    shape.map((length, d) => (runs[d] ? length : 1)),
    [inTarget, strides],
  );

  const count = entries.size;
  const dtypes = [target.storage.byteLength < 2 ** 31 ? 'int32' : 'int64', 'int64'] as const;
  const list = (): LocalArray[] => dtypes.map((dtype) => LocalArray.empty(device, [count], dtype));
  const [[addresses, origins], [sorted, sortedOrigins]] = [list(), list()];
  const noted = [entries, index, along, addresses, stream.addressOf(origins)];
  stream.run('indexed', 'sw::addressEntries', stream.gridFor(count), noted);
  SORT.sort(stream, [sorted, sortedOrigins, addresses, origins], [0, 0, 0]);
  const written = [count, run, sorted, stream.addressOf(sortedOrigins), target, values];
  stream.run('indexed', `sw::writeEntries<${adds}>`, stream.gridFor(values.size), written);
}

export const INDEXED: Launchers<'oneHot' | 'readIndexed' | 'writeIndexed' | 'addIndexed' | 'foldIndex'> = {
  oneHot(stream, [out, indices, on, off]) {
    const { shape, dtype } = out;
    requireThat(
      out.ndim === 3 && indices.dtype === 'int64' && indices.isContiguous && indices.size === shape[0] * shape[2],
      'the indices do not fit the output',
    );
    requireThat(
      [on, off].every((value) => value.size === 1 && value.dtype === dtype),
      "the values must be scalars of the output's dtype",
    );
    const walk = Walk.along(shape, [out.strides, [shape[2], 0, 1], indexAlong(1, shape)]);
    stream.run('indexed', `sw::oneHot<${wordType(dtype)}>`, stream.gridFor(walk.size), walk, out, indices, on, off);
  },

  readIndexed(stream, [out, index, target], scalars) {
    const { along, followed } = addressing([target, index, out], scalars);
    const { shape, dtype } = out;
    const walk = Walk.along(shape, [out.strides, stridesIn(index, shape), followed.map((stride) => stride ?? 0)]);
    // What belongs to another shard reads as -0, which leaves every bit of a sum as it is.
    const absent = isFloat(dtype) ? 1n << BigInt(8 * itemSize(dtype) - 1) : 0;
    const parameters = [walk, out, index, target, along, absent];
    stream.run('indexed', `sw::readIndexed<${wordType(dtype)}>`, stream.gridFor(walk.size), parameters);
  },

  writeIndexed: (stream, arrays, scalars) => write(stream, false, arrays, scalars),
  addIndexed: (stream, arrays, scalars) => write(stream, true, arrays, scalars),

  foldIndex(stream, [addresses, index], [first, length, stride, whole]) {
    requireThat(addresses.dtype === 'int64' && index.dtype === 'int64', 'the arrays must be int64');
    const walk = Walk.over(addresses, index);
    const parameters = [walk, stream.addressOf(addresses), index, first, whole, length, stride];
    stream.run('indexed', 'sw::foldIndex', stream.gridFor(walk.size), parameters);
  },
};
