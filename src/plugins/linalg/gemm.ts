/** What all matrix products share: their dtypes, their native kernel, and the values that they are checked on. */
import {
  isFloat,
  isThin,
  ShardwiseError,
  sizeOf,
  type Draw,
  type DType,
  type LocalArray,
  type SampleTensor,
  type Shape,
  type Site,
  type Spec,
  type Tolerance,
} from '../../kit.js';

/** The terms of a product may cancel, so its error is that of the terms and not of the result. */
export const PRODUCT_TOLERANCE: Tolerance = { epsilons: 64 };

/** As in PyTorch, a product does not promote its factors. */
export function checkFactorDTypes(names: readonly string[], inputs: readonly ({ dtype: DType } | null)[]): void {
  const { dtype } = inputs[0]!;
  if (dtype === 'bool') throw new ShardwiseError('DTYPE', `${names[0]} is bool. Cast it to a number type with to().`);
  const odd = inputs.findIndex((input) => input && input.dtype !== dtype);
  if (odd < 0) return;
  throw new ShardwiseError(
    'DTYPE',
    `${names[0]} is ${dtype}, but ${names[odd]} is ${inputs[odd]!.dtype}. Cast one of them with to().`,
  );
}

/** A term of a pending sum may be 0 where the sum is not, so a float factor, which may be infinite, would give NaN. */
export function linearInEachFactor([input]: readonly [Spec, ...unknown[]]): number[][] {
  return isFloat(input.dtype) ? [] : [[0], [1]];
}

/** Whether this rank holds the first term of a pending output, to which a constant is added so that it counts once. */
export function holdsFirstTerm({ plan, rank }: Site): boolean {
  const { mesh, partial } = plan.outputs[0];
  return !partial || mesh.indexOf(rank, partial.axes) === 0;
}

/** With all leading dims as rows. */
export function asMatrix(array: LocalArray): LocalArray {
  return array.reshape([sizeOf(array.shape.slice(0, -1)), array.shape[array.ndim - 1]]);
}

export function transposed(array: LocalArray): LocalArray {
  return array.view({ shape: array.shape.toReversed(), strides: array.strides.toReversed(), offset: array.offset });
}

/** Whether the site's product is thin. A batch that shares its right factor counts as more rows. */
export function isThinProduct({ outputs: [{ globalShape }] }: Site, left: LocalArray, right: LocalArray): boolean {
  const columns = right.ndim > 1 ? globalShape[globalShape.length - 1] : 1;
  if (right.ndim <= 2) return isThin(sizeOf(globalShape) / (columns || 1), columns);
  return isThin(left.ndim > 1 ? globalShape[globalShape.length - 2] : 1, columns);
}

/** This rank's output as `start + left @ right`. */
export function gemm(site: Site, left: LocalArray, right: LocalArray, start?: LocalArray | null): LocalArray {
  const out = site.empty();
  const thin = Number(isThinProduct(site, left, right));
  site.device.launch('gemm', start ? [out, left, right, start.expand(out.shape)] : [out, left, right], [thin]);
  return out;
}

/** Floats stay small, as no tolerance covers the cancelling of large terms. Integers may wrap. */
export function drawFactor(draw: Draw, shape: Shape, dtype: DType): SampleTensor {
  return draw.tensor(isFloat(dtype) ? { shape, dtype, min: -2, max: 2 } : { shape, dtype });
}

/** `usual`, and now and then `wrong`. */
export function mostly<T>(draw: Draw, usual: T, wrong: T): T {
  return draw.int(0, 19) === 19 ? wrong : usual;
}
