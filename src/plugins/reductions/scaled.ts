/**
 * Products that keep their exponents apart. Some factors of a row may multiply to far more or less than a float64 holds,
 * although all of them do not. Which ones meet first depends on the lanes of a fold and on the cuts.
 */
import {
  defaultCuts,
  foldDims,
  local,
  sizeOf,
  trimmedIfEmpty,
  type DType,
  type LocalArray,
  type Program,
  type Rank,
  type Site,
  type Spec,
} from '../../kit.js';
import { folded, traded } from './across.js';

/** `mantissas * 2 ** exponents`. With exponents, both are float64, and a mantissa is 0, not finite, or from 1/2 to 2 in size. */
interface Scaled {
  readonly mantissas: LocalArray;
  readonly exponents?: LocalArray | undefined;
}

/** So many mantissas multiply to a normal float64. */
const RUN = 1000;
const GREATEST_EXPONENT = 1023;

/** So many floats of any size do. */
const safeCount = (dtype: DType): number => (dtype === 'float64' ? 1 : 6);
const blockOf = ({ mantissas }: Scaled): number => RUN * safeCount(mantissas.dtype);

function split({ call }: Site, values: LocalArray): Record<keyof Scaled, LocalArray> {
  const logs = call('nanToNum_', [call('log2_', [call('abs', [values])])], { nan: 0, posinf: 0, neginf: 0 });
  const exponents = call('floor_', [call('clampMax_', [logs, GREATEST_EXPONENT])]);
  return { mantissas: call('div', [values, call('exp2', [exponents])]), exponents };
}

/** In two steps, each by a finite power that is not 0, so that a mantissa of 0 or infinity stays what it is. */
function joined({ call }: Site, { mantissas, exponents }: Scaled): LocalArray {
  const bounded = call('clamp', [exponents!, -2 * GREATEST_EXPONENT, 2 * GREATEST_EXPONENT]);
  const half = call('floor_', [call('div', [bounded, 2])]);
  return call('mul', [call('mul', [mantissas, call('exp2', [half])]), call('exp2', [call('sub', [bounded, half])])]);
}

/** The product of each `size` factors along `dim`. The last block is filled up with ones. */
function inBlocks(site: Site, { mantissas, exponents }: Scaled, dim: number, size: number): Scaled {
  const { shape, dtype } = mantissas;
  const [blocks, depth] = size === 0 ? [1, 1] : [Math.ceil(shape[dim] / size), Math.min(size, safeCount(dtype))];
  const width = Math.ceil(size / depth);
  const fold = (kernel: 'prod' | 'sum', array: LocalArray, dims: readonly number[]): LocalArray =>
    foldDims(kernel, array, dims, 'float64', 'float64');
  const stacked = (array: LocalArray, neutral: number): LocalArray => {
    let padded = array;
    if (blocks * depth * width > shape[dim]) {
      padded = local.full(site.device, shape.with(dim, blocks * depth * width), neutral, array.dtype);
      padded.narrow(dim, 0, shape[dim]).assign(array);
    }
    return padded.reshape([sizeOf(shape.slice(0, dim)), blocks, depth, width, sizeOf(shape.slice(dim + 1))]);
  };
  const factors = stacked(mantissas, 1);
  const run = exponents
    ? { mantissas: factors, exponents: stacked(exponents, 0) }
    : split(site, fold('prod', factors, [2]));
  const total = split(site, fold('prod', run.mantissas, [3]));
  site.call('add_', [total.exponents, fold('sum', run.exponents, [3])]);
  const [result, powers] = [total.mantissas, total.exponents].map((array) => array.reshape(shape.with(dim, blocks)));
  return { mantissas: result, exponents: powers };
}

/** The products along `dim`, which stays at length 1. */
function along(site: Site, factors: Scaled, dim: number): Scaled {
  const products = inBlocks(site, factors, dim, Math.min(factors.mantissas.shape[dim], blockOf(factors)));
  return products.mantissas.shape[dim] > 1 ? along(site, products, dim) : products;
}

function ownProducts(site: Site, input: LocalArray, dims: readonly number[]): Scaled {
  const factors: Scaled = { mantissas: trimmedIfEmpty(input, dims) };
  return dims.reduceRight((products, dim) => along(site, products, dim), factors);
}

/** The float64 products of whole rows. In this and the next two, `dims` stay at length 1. */
export function product(site: Site, input: LocalArray, dims: readonly number[]): LocalArray {
  if (sizeOf(dims.map((d) => input.shape[d])) > safeCount(input.dtype))
    return joined(site, ownProducts(site, input, dims));
  return foldDims('prod', input, dims, 'float64', 'float64');
}

/** Those of rows that the ranks along `axes` share. */
export function* productAcross(
  rank: Rank,
  input: LocalArray,
  dims: readonly number[],
  axes: readonly string[],
): Program<LocalArray> {
  const own = ownProducts(rank, input, dims);
  const pairs = rank.call(
    'stack',
    [own.mantissas, own.exponents!].map((array) => array.reshape([array.size])),
  );
  const all = yield* rank.allStack(pairs, axes);
  const products = along(rank, { mantissas: all.select(1, 0), exponents: all.select(1, 1) }, 0);
  return joined(rank, products).reshape(own.mantissas.shape);
}

function* moved(rank: Rank, { mantissas, exponents }: Scaled, from: Spec, to: Spec): Program<Scaled> {
  const move = (array: LocalArray): Program<LocalArray> =>
    rank.redistribute(array, from.with({ dtype: array.dtype }), to.with({ dtype: array.dtype }));
  return { mantissas: yield* move(mantissas), exponents: exponents && (yield* move(exponents)) };
}

/** The same with the standalone bits. Each block of a dim must be on one rank, as for the folds of `foldAcross`. */
export function* productInOrder(rank: Rank, input: LocalArray, dims: readonly number[]): Program<LocalArray> {
  const given = rank.plan.inputs[0].with({ dtype: 'float64' });
  let [spec, factors]: [Spec, Scaled] = [given, { mantissas: input }];
  for (const dim of dims.toReversed()) {
    const [{ axes }, length, block] = [spec.dims[dim], spec.shape[dim], blockOf(factors)];
    const shards = spec.mesh.sizeOf(axes);
    if (shards > 1) {
      const isLong = length >= shards * block;
      if (isLong) {
        const blocks = defaultCuts(Math.ceil(length / block), shards);
        const cutAt = (cuts: readonly number[]): Spec => spec.with({ dims: spec.dims.with(dim, { axes, cuts }) });
        factors = yield* moved(rank, factors, spec, cutAt(blocks.map((count) => Math.min(count * block, length))));
        [factors, spec] = [inBlocks(rank, factors, dim, block), cutAt(blocks)];
      }
      const target = isLong ? spec.unsharded([dim]) : traded(spec, dim);
      [factors, spec] = [yield* moved(rank, factors, spec, target), target];
    }
    [factors, spec] = [along(rank, factors, dim), folded(spec, [dim])];
  }
  return yield* rank.redistribute(joined(rank, factors), spec, folded(given, dims));
}
