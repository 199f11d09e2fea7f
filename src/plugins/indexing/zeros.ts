/** Blank tensors for gradients. Only the metadata of a model is read, since a `vjp` may have no more of it. */
import type { Call } from '../../core/op.js';
import type { Tensor } from '../../core/tensor.js';
import type { Layout } from '../../layout/layout.js';
import type { Shape } from '../../layout/shape.js';
import { wholeDim } from '../../layout/spec.js';

export function zerosAs({ shape, dtype, layout }: Tensor, call: Call): Tensor {
  return call('zeros', [], { shape, dtype, layout });
}

/** The shape and layout of a tensor that is like `model` in `dims`, and has length 1 in the others. */
export function indexedPart({ spec }: Tensor, dims: readonly number[]): { shape: Shape; layout: Layout } {
  const { shape, layout } = spec
    .resolved()
    .with({ dims: spec.dims.map((dim, d) => (dims.includes(d) ? dim : wholeDim(1))) });
  return { shape, layout };
}
