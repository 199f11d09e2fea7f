import type { Call } from '../../core/op.js';
import type { Tensor } from '../../core/tensor.js';

/** Zeros for a gradient to be gathered in. Only the metadata of `like` is read, since a `vjp` may have no more. */
export function zerosAs({ shape, dtype, layout }: Tensor, call: Call): Tensor {
  return call('zeros', [], { shape, dtype, layout });
}
