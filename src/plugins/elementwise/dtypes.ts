/** The dtypes that elementwise ops compute in, and those that they refuse. */
import { isFloat, isInteger, resultDType, ShardwiseError, show, type DType, type Spec } from '../../kit.js';

export type DTypeRule = (inputs: readonly (Spec | null)[]) => DType;

function only(takes: (dtype: DType) => boolean, advice: string): DTypeRule {
  return (inputs) => {
    const dtype = resultDType(inputs);
    if (takes(dtype)) return dtype;
    const given = inputs.flatMap((spec) => spec?.dtype ?? []);
    throw new ShardwiseError(
      'DTYPE',
      `${given.length > 1 ? 'the inputs are' : 'input is'} ${given.join(' and ')}. ${advice}.`,
    );
  };
}

export const numeric = only((dtype) => dtype !== 'bool', "Cast bools to numbers first, as with to('int64')");
export const floating = only(isFloat, "Cast to a float dtype first, as with to('float32')");
export const integral = only(isInteger, 'Pass integers');
export const bitwise = only((dtype) => !isFloat(dtype), 'Pass integers or bools');

/** For a function of real numbers: integers and bools give float32. */
export const real: DTypeRule = (inputs) => {
  const dtype = resultDType(inputs);
  return isFloat(dtype) ? dtype : 'float32';
};

/** Refuses an input that is more than one number. */
export function requireLone(name: string, value: Spec | null): void {
  if (!value || value.ndim === 0) return;
  throw new ShardwiseError('SHAPE', `${name} has shape ${show(value.shape)}. Pass a number or a 0-d tensor.`);
}

/** Refuses tensors of different dtypes, for the ops that do not promote. Plain scalars go with any. */
export function requireAlike(inputs: readonly Spec[]): void {
  const dtypes = new Set(inputs.flatMap(({ dtype, scalar }) => (scalar ? [] : dtype)));
  if (dtypes.size > 1)
    throw new ShardwiseError('DTYPE', `the inputs are ${[...dtypes].join(' and ')}. Cast them to one dtype.`);
}

/**
 * Whether each term of a pending sum may be scaled by this factor. One that could be infinite turns a term of 0 into NaN,
 * and a large one makes terms overflow that would have cancelled.
 */
export function isSafeFactor(factor: Spec | null, mayGrow: boolean): boolean {
  if (!factor || factor.dtype === 'bool' || factor.scalar === 'zero' || factor.scalar === 'fraction') return true;
  return mayGrow && (!isFloat(factor.dtype) || factor.scalar === 'finite');
}
