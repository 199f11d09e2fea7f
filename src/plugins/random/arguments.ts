/** Checks of the arguments that random ops share. */
import {
  firstFault,
  isFloat,
  ShardwiseError,
  show,
  type DType,
  type Fault,
  type LocalArray,
  type Placement,
  type Shape,
} from '../../kit.js';

export function requireFloat(name: string, dtype: DType): void {
  if (!isFloat(dtype)) throw new ShardwiseError('DTYPE', `${name} is ${dtype}. Use a float dtype, such as float32.`);
}

export function requireScalar(name: string, input: { readonly shape: Shape } | null): void {
  if (!input || input.shape.length === 0) return;
  throw new ShardwiseError('SHAPE', `${name} has shape ${show(input.shape)}. Pass a number or a 0-d tensor.`);
}

/** A fault in a scalar argument, which every rank sees. */
export function badArgument(message: string): Fault {
  return { position: -1, code: 'INVALID_ARGUMENT', message };
}

/** The first of a rank's floats that is negative, above `most` or not finite. */
export function firstImproper(
  name: string,
  array: LocalArray,
  placement: Placement,
  most: number,
  advice: string,
): Fault | undefined {
  const flat = array.contiguous().reshape([array.size]);
  const at = firstFault('firstImproper', flat, [most]);
  if (at < 0) return undefined;
  const place = array.ndim === 0 ? '' : show(placement.globalIndex(at));
  const message = `${name}${place} is ${flat.select(0, at).item()}. ${advice}.`;
  return { position: placement.globalPosition(at), code: 'INVALID_ARGUMENT', message };
}
