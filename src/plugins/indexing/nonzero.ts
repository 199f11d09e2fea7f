import {
  defineOp,
  dynamicDim,
  evenDim,
  sameItems,
  shardedAxes,
  ShardwiseError,
  show,
  wholeDim,
  type Dim,
  type Shape,
  type Spec,
  type Tensor,
} from '../../kit.js';
import { mayOverflow, overflowFault, trueIndices } from './positions.js';

/**
 * Dims for `shape` in which the shards follow each other in row-major order: all of `leader`'s axes lie on the first
 * dim that is not of length 1. The leader broadcasts to the shape, and keeps its cuts if it is laid out so already.
 */
export function inRowMajorOrder(leader: Spec, shape: Shape): Dim[] {
  const first = shape.findIndex((length) => length !== 1);
  const axes = shardedAxes(leader);
  const own = leader.dims.at(first - shape.length);
  return shape.map((length, d) => {
    if (d !== first) return wholeDim(length);
    return own?.cuts.at(-1) === length && sameItems(own.axes, axes) ? own : evenDim(leader.mesh, axes, length);
  });
}

export const nonzero = defineOp({
  name: 'nonzero',
  summary: 'The index of each element that is not zero, as int64 `[count, ndim]`. Each rank keeps those that it finds.',
  inputs: ['input'],

  infer_layout([input]) {
    const ordered = input.with({ dims: inRowMajorOrder(input, input.shape) });
    const dims = [dynamicDim(shardedAxes(ordered)), wholeDim(input.ndim)];
    return [{ inputs: [ordered], outputs: [{ mesh: input.mesh, dtype: 'int64', dims }] }];
  },

  checks: ([input]) => (mayOverflow(input.largestShard, 8 * input.ndim) ? [0] : []),
  check: ([shard], _attrs, site) => overflowFault(shard, 8 * shard.ndim, site),
  kernel: ([shard], _attrs, site) => trueIndices(shard, site.inputs[0].offset),
  samples: (draw) => ({
    inputs: [draw.tensor(draw.bool() ? { dtype: 'bool' } : draw.bool() ? { min: 0, max: 1 } : {})],
  }),
});

/** Refuses a mask that does not have the lengths of `shape` from dim `first` on. */
export function checkMaskShape(mask: Tensor, shape: Shape, first: number): void {
  if (mask.ndim > 0 && sameItems(mask.shape, shape.slice(first, first + mask.ndim))) return;
  throw new ShardwiseError(
    'SHAPE',
    `a mask has shape ${show(mask.shape)}, but it indexes shape ${show(shape)} from dim ${first}. Give it the lengths of one or more dims from there.`,
  );
}

/** One index tensor per dim of a mask, which together pick its true elements. */
export function indicesOfMask(mask: Tensor): Tensor[] {
  return mask.nonzero().unbind(1);
}
