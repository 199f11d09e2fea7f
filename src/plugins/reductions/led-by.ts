import { planFactors, range, sameItems, ShardwiseError, show, type DType, type Plan, type Spec } from '../../kit.js';

/**
 * The plan in which one input stays where it is, the others follow it with their last dims, and the outputs have its
 * layout. A small sharded input, such as a weight, thus never splits rows that were whole.
 */
export function ledBy(leader: number, inputs: readonly (Spec | null)[], dtypes: readonly DType[]): Plan[] {
  const dims = range(inputs[leader]!.ndim);
  return planFactors(inputs, {
    inputs: inputs.map((spec) => dims.slice(dims.length - (spec?.ndim ?? 0))),
    outputs: dtypes.map((dtype) => ({ dims, dtype })),
    keep: leader,
  });
}

/** For a fused gradient, whose first inputs are a gradient and the tensor that it is like: either may lead. */
export function gradientRule(inputs: readonly [Spec, Spec, ...(Spec | null)[]], dtypes: readonly DType[]): Plan[] {
  const [grad, like] = inputs;
  if (grad.dtype === like.dtype && sameItems(grad.shape, like.shape))
    return [...ledBy(1, inputs, dtypes), ...ledBy(0, inputs, dtypes)];
  throw new ShardwiseError(
    grad.dtype === like.dtype ? 'SHAPE' : 'DTYPE',
    `grad is ${grad.dtype}${show(grad.shape)}. Make it ${like.dtype}${show(like.shape)}.`,
  );
}
