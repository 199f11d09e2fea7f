/** `slice` and `narrow`. On a sharded dim they change only the cuts. */
import {
  attr,
  defineOp,
  ShardwiseError,
  type DistributedOp,
  type Draw,
  type Geometry,
  type Gradient,
  type Shape,
} from '../../kit.js';
import { existingDim, spannedGeometry, spannedShard, spannedSpec, spanOf, type Bounds, type Span } from './span.js';
import { unsliced } from './unslice.js';

type Hooks<Attrs> = Pick<
  DistributedOp<Attrs, readonly ['input']>,
  'inputs' | 'infer_layout' | 'kernel' | 'view' | 'vjp' | 'saves'
>;

function slicing<Attrs>(spanIn: (shape: Shape, attrs: Attrs) => Span): Hooks<Attrs> {
  return {
    inputs: ['input'],
    infer_layout: ([input], attrs) => [{ inputs: [input], outputs: [spannedSpec(input, spanIn(input.shape, attrs))] }],
    kernel: ([shard], attrs, { inputs, outputs }) =>
      spannedShard(shard, spanIn(inputs[0].globalShape, attrs), inputs[0], outputs[0]),
    view(input, attrs, outputs): Geometry[] {
      const { dim, start, step } = spanIn(input.shape, attrs);
      return [spannedGeometry(input, outputs[0].shape, dim, start, step)];
    },
    saves: [],
    vjp(grad, [input], attrs, { call }): Gradient[] {
      const { dim, start, step } = spanIn(input.shape, attrs);
      return [unsliced(call, [grad], input, dim, [start], step)];
    },
  };
}

/** The attributes that say which slice is meant. */
export const BOUNDS = {
  dim: attr.int.default(0),
  start: attr.int.nullish(),
  end: attr.int.nullish(),
  step: attr.int.min(1, { error: 'Pass a whole number, 1 or more; flip reverses a dim' }).default(1),
};

export function drawBounds(draw: Draw, shape: Shape): Bounds {
  const dim = draw.dim(shape.length);
  const length = shape.at(dim)!;
  return {
    dim,
    start: draw.pick([undefined, draw.int(0, length >> 1), draw.int(-length - 1, length + 1)]),
    end: draw.pick([undefined, length - draw.int(0, length >> 1), draw.int(-length - 1, length + 1)]),
    step: draw.int(1, 3),
  };
}

export const slice = defineOp({
  name: 'slice',
  summary: 'A view of every `step`th index of a dim from `start` up to `end`, with the bounds of a Python slice.',
  attrs: BOUNDS,
  ...slicing<Bounds>(spanOf),
  samples(draw) {
    const input = draw.tensor({ shape: { minDims: 1, maxLength: 8 } });
    return { inputs: [input], attrs: { ...drawBounds(draw, input.shape) } };
  },
});

export const narrow = defineOp({
  name: 'narrow',
  summary: 'A view of `length` indices of a dim, from `start`.',
  attrs: { dim: attr.int, start: attr.int, length: attr.length },
  ...slicing<{ dim: number; start: number; length: number }>((shape, { dim, start, length }) => {
    const d = existingDim(dim, shape.length);
    const first = start < 0 ? start + shape[d] : start;
    if (first >= 0 && first + length <= shape[d]) return { dim: d, start: first, length, step: 1 };
    throw new ShardwiseError(
      'OUT_OF_RANGE',
      `start is ${start} and length is ${length}, but dim ${d} has length ${shape[d]}. Stay within it, or use slice, which clamps.`,
    );
  }),
  samples(draw) {
    const input = draw.tensor({ shape: { minDims: 1, maxLength: 8 } });
    const dim = draw.dim(input.shape.length);
    const whole = input.shape.at(dim)!;
    const length = draw.int(0, whole);
    return {
      inputs: [input],
      attrs: { dim, start: draw.int(0, whole - length) - draw.pick([0, whole, 0, -1]), length },
    };
  },
});
