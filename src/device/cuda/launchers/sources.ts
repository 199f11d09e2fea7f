import type { LocalArray } from '../../array.js';
import type { KernelScalar, SourceKernel } from '../../kernels.js';
import { runDraws } from '../draws.js';
import { lineOf, real, realType, THREADS, type Launchers, type Parameter, type Stream } from '../launch.js';
import { requireThat, stridesIn } from '../walk.js';

/** `kShuffleLimit` in `native/shared/functions/permutation.h`. */
const SHUFFLE_LIMIT = 4096;
/** Each thread of `permute` first makes the keys, which costs as much as several elements. */
const PERMUTED_PER_THREAD = 16;

function draw(
  stream: Stream,
  kernel: string,
  perBlock: number,
  arrays: readonly LocalArray[],
  place: readonly KernelScalar[],
  ...scalars: Parameter[]
): void {
  const [out, input = out] = arrays;
  const strides = [out.strides, stridesIn(input, out.shape)] as const;
  runDraws(stream, 'sources', `sw::${kernel}`, { shape: out.shape, place, strides, perBlock }, arrays, scalars);
}

function drawFloats(
  stream: Stream,
  kernel: string,
  out: LocalArray,
  scalars: readonly KernelScalar[],
  count: number,
): void {
  const type = realType(out.dtype);
  draw(
    stream,
    `${kernel}<${type}>`,
    type === 'float' ? 4 : 2,
    [out],
    scalars.slice(count),
    scalars.slice(0, count).map(real),
  );
}

export const SOURCES: Launchers<SourceKernel> = {
  arange(stream, [out], [start, step, first, isWhole]) {
    const [type, range] = isWhole ? ['int64_t', [start, step]] : ['double', [start, step].map(real)];
    stream.run('sources', `sw::arange<${type}>`, stream.gridFor(out.size), lineOf(out), out.size, first, range);
  },

  linspace(stream, [out], [start, end, length, first]) {
    const range = [start, end, length].map(real);
    stream.run('sources', 'sw::linspace', stream.gridFor(out.size), lineOf(out), out.size, first, range);
  },

  uniform: (stream, [out], scalars) => drawFloats(stream, 'uniform', out, scalars, 2),
  normal: (stream, [out], scalars) => drawFloats(stream, 'normal', out, scalars, 2),
  exponential: (stream, [out], scalars) => drawFloats(stream, 'exponential', out, scalars, 1),
  randint: (stream, arrays, [low, range, ...place]) => draw(stream, 'randint', 2, arrays, place, low, range),
  bernoulli: (stream, arrays, place) => draw(stream, 'bernoulli', 4, arrays, place),
  dropout: (stream, arrays, [p, ...place]) =>
    draw(stream, `dropout<${realType(arrays[0].dtype)}>`, 4, arrays, place, real(p)),

  randperm(stream, [out], scalars) {
    const [n, first] = scalars.map(Number);
    requireThat(n <= 2 ** 53 && first >= 0 && first + out.size <= n, 'the range is outside [0, n)');
    if (out.size === 0) return;
    const [kernel, grid] =
      n <= SHUFFLE_LIMIT
        ? ['sw::shuffle', stream.gridFor(1)]
        : ['sw::permute', stream.gridFor(out.size, PERMUTED_PER_THREAD * THREADS)];
    stream.run('sources', kernel, grid, lineOf(out), out.size, scalars);
  },
};
