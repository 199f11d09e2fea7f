/** `select` and `unbind`. Dropping a sharded dim leaves a slice on one rank, so there they are tracked copies. */
import {
  attr,
  defineComposite,
  defineOp,
  planFactors,
  range,
  selected,
  ShardwiseError,
  type Expansion,
  type Plan,
  type Shape,
  type Spec,
} from '../../kit.js';
import { existingDim, spannedSpec } from './span.js';
import { checkPieceCount } from './split.js';
import { unsliced } from './unslice.js';

/** An index of dim `d`, counted from the front. */
export function wrapIndex(index: number, shape: Shape, d: number): number {
  if (index >= -shape[d] && index < shape[d]) return index < 0 ? index + shape[d] : index;
  const advice = shape[d] === 0 ? 'There is nothing to select' : `Use ${-shape[d]} to ${shape[d] - 1}`;
  throw new ShardwiseError('OUT_OF_RANGE', `index is ${index}, but dim ${d} has length ${shape[d]}. ${advice}.`);
}

/** Whether each rank already holds its block of every slice of a dim. */
function holdsEverySlice(input: Spec, d: number): boolean {
  return input.dims[d].cuts.length === 2 || input.size === 0;
}

function without(input: Spec, d: number): Spec {
  return input.with({ dims: input.dims.toSpliced(d, 1) });
}

export const select = defineOp({
  name: 'select',
  summary: 'A view of one index of a dim, without that dim. On a sharded dim only that slice moves.',
  inputs: ['input'],
  attrs: { dim: attr.int, index: attr.int },

  infer_layout([input], { dim, index }): Plan[] {
    const d = existingDim(dim, input.ndim);
    const from = spannedSpec(input, { dim: d, start: wrapIndex(index, input.shape, d), length: 1, step: 1 });
    const moves = holdsEverySlice(input, d) ? undefined : [{ from, to: from.unsharded([d]) }];
    return [{ inputs: [input], outputs: [without(input, d)], moves }];
  },

  get_expand_impl(_kernel, { inputs: [input], moves }, { dim, index }): Expansion<readonly ['input']> | undefined {
    if (!moves) return undefined;
    const [{ from, to }] = moves;
    const d = existingDim(dim, input.ndim);
    return function* (rank, [shard]) {
      const own = wrapIndex(index, input.shape, d) - rank.inputs[0].offset[d];
      const part = own >= 0 && own < shard.shape[d] ? shard.narrow(d, own, 1) : shard.narrow(d, 0, 0);
      return (yield* rank.redistribute(part, from, to)).select(d, 0);
    };
  },

  kernel([shard], { dim, index }, { inputs }) {
    const d = existingDim(dim, shard.ndim);
    return shard.view(selected(shard, d, wrapIndex(index, inputs[0].globalShape, d)));
  },

  view(input, { dim, index }) {
    const d = existingDim(dim, input.shape.length);
    return [selected(input, d, wrapIndex(index, input.shape, d))];
  },

  saves: [],
  vjp(grad, [input], { dim, index }, { call }) {
    const d = existingDim(dim, input.ndim);
    return [unsliced(call, [grad.unsqueeze(d)], input, d, [wrapIndex(index, input.shape, d)])];
  },

  samples(draw) {
    const input = draw.tensor({ shape: { minDims: 1, minLength: draw.int(0, 5) === 5 ? 0 : 1 } });
    const dim = draw.dim(input.shape.length);
    const length = input.shape.at(dim)!;
    return {
      inputs: [input],
      attrs: { dim, index: draw.int(-length, length - draw.pick([1, 1, 1, 0]) * Math.sign(length)) },
    };
  },
});

export const unbindDim = defineOp({
  name: 'unbindDim',
  summary: '`unbind` of a dim that has at least one index, since a plan needs an output.',
  hidden: true,
  inputs: ['input'],
  attrs: { dim: attr.length },
  returnsList: true,

  infer_layout([input], { dim }): Plan[] {
    const slices = range(checkPieceCount(input.shape[existingDim(dim, input.ndim)]));
    wrapIndex(0, input.shape, dim);
    if (holdsEverySlice(input, dim)) return [{ inputs: [input], outputs: slices.map(() => without(input, dim)) }];
    const output = { dims: range(input.ndim).toSpliced(dim, 1), dtype: input.dtype };
    return planFactors([input], { inputs: [range(input.ndim)], outputs: slices.map(() => output) });
  },

  kernel: ([shard], { dim }, { outputs }) => outputs.map((_, i) => shard.view(selected(shard, dim, i))),
  view: (input, { dim }, outputs) => outputs.map((_, i) => selected(input, dim, i)),

  saves: [],
  vjp(_grad, [input], { dim }, { grads, call }) {
    const parts = grads.map((grad) => grad!.unsqueeze(dim));
    return [unsliced(call, parts, input, dim, range(parts.length))];
  },

  samples(draw) {
    const input = draw.tensor({ shape: { minDims: 1, minLength: 1, maxLength: 4 } });
    return { inputs: [input], attrs: { dim: draw.int(0, input.shape.length - 1) } };
  },
});

export const unbind = defineComposite({
  name: 'unbind',
  summary: 'A view of each index of a dim, without that dim. The axes of a sharded dim pass to another dim.',
  inputs: ['input'],
  attrs: { dim: attr.int.default(0) },
  returnsList: true,
  compose([input], { dim }, call) {
    const d = existingDim(dim, input.ndim);
    return input.shape[d] === 0 ? [] : call('unbindDim', [input], { dim: d });
  },
  samples(draw) {
    const input = draw.tensor({ shape: { minDims: 1, maxLength: 4 } });
    return { inputs: [input], attrs: { dim: draw.dim(input.shape.length) } };
  },
});
