/** Blank tensors for gradients. Only the metadata of a model is read, since a `vjp` may have no more of it. */
import { wholeDim, widened, type Call, type Layout, type Shape, type Tensor } from '../../kit.js';

export function zerosAs({ shape, dtype, layout }: Tensor, call: Call): Tensor {
  return call('zeros', [], { shape, dtype, layout });
}

/** Zeros into which the widened terms of a gradient are added. */
export function wideZerosAs({ shape, dtype, layout }: Tensor, call: Call): Tensor {
  return call('zeros', [], { shape, dtype: widened(dtype), layout });
}

/** The shape and layout of a tensor that is like `model` in `dims`, and has length 1 in the others. */
export function indexedPart({ spec }: Tensor, dims: readonly number[]): { shape: Shape; layout: Layout } {
  const { shape, layout } = spec
    .resolved()
    .with({ dims: spec.dims.map((dim, d) => (dims.includes(d) ? dim : wholeDim(1))) });
  return { shape, layout };
}
