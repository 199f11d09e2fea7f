import { category, promote, type DType } from '../../dtype.js';
import type { Spec } from '../../layout/spec.js';

/**
 * The dtype of arithmetic on these inputs, as in PyTorch: tensors with dims decide, unless 0-d tensors or, after them,
 * plain scalars are of a higher kind. A plain fraction counts as float32.
 */
export function resultDType(inputs: readonly (Pick<Spec, 'dtype' | 'ndim' | 'scalar'> | null)[]): DType {
  const tiers: (DType | undefined)[] = [undefined, undefined, undefined];
  for (const input of inputs) {
    if (!input) continue;
    const tier = input.scalar ? 2 : input.ndim === 0 ? 1 : 0;
    const dtype = input.scalar && input.dtype === 'float64' ? 'float32' : input.dtype;
    tiers[tier] = promote(tiers[tier] ?? dtype, dtype);
  }
  return (
    tiers.reduce((best, dtype) => (!best || (dtype && category(dtype) > category(best)) ? dtype : best)) ?? 'float32'
  );
}
