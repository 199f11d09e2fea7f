/** Basic indexing as one view op, so that a call is one cached dispatch. */
import * as z from 'zod';
import {
  attr,
  defineOp,
  sameItems,
  wholeDim,
  type Draw,
  type Expansion,
  type Geometry,
  type LocalArray,
  type Placement,
  type Plan,
  type Shape,
  type Tensor,
} from '../../kit.js';
import { spannedSpec, type Span } from '../views/span.js';
import { unsliced } from '../views/unslice.js';
import { picksOf, type BasicIndex, type Picks } from './picks.js';

interface Attrs {
  readonly items: readonly unknown[];
  readonly keepdim: boolean;
}

const known = new WeakMap<Attrs, { readonly shape: Shape; readonly picks: Picks }>();

/** The items are read once per plan, which keeps its attributes. */
function picksAt(shape: Shape, attrs: Attrs): Picks {
  const entry = known.get(attrs);
  if (entry && sameItems(entry.shape, shape)) return entry.picks;
  const picks = picksOf(shape, attrs.items, attrs.keepdim);
  known.set(attrs, { shape, picks });
  return picks;
}

/** The view of `shape` whose dims are `sources`, at `offset`. */
function arranged(whole: Geometry, { spans, sources }: Picks, shape: Shape, offset: number): Geometry {
  const strides = shape.slice();
  for (let k = shape.length - 1, next = 1; k >= 0; k--) {
    const d = sources[k];
    strides[k] = d === null ? next : whole.strides[d] * spans[d].step;
    next = strides[k] * (shape[k] || 1);
  }
  return { shape, strides, offset };
}

/** Where a shard's first picked element lies, if it has one. */
function firstPicked(shard: LocalArray, spans: readonly Span[], { offset }: Placement): number {
  let first = shard.offset;
  for (let d = 0; d < spans.length; d++) {
    const { start, step } = spans[d];
    const ahead = start - offset[d];
    first += (ahead >= 0 ? ahead : (step + (ahead % step)) % step) * shard.strides[d];
  }
  return first;
}

function drawItem(draw: Draw, length: number): BasicIndex {
  const bound = (): number => draw.int(-length - 1, length + 1);
  switch (draw.int(0, 4)) {
    case 0:
      return ':';
    case 1:
      return `${draw.int(0, length >> 1)}::${draw.int(1, 3)}`;
    case 2:
      return { start: draw.bool() ? bound() : undefined, end: bound() };
    default:
      return draw.int(-length, length - Math.sign(length));
  }
}

export const subscript = defineOp({
  name: 'subscript',
  summary:
    'The view that basic indices pick. With `keepdim` an integer leaves a dim of length 1, and nothing ever moves.',
  hidden: true,
  inputs: ['input'],
  attrs: { items: z.array(z.unknown()), keepdim: attr.bool.default(false) },

  infer_layout([input], attrs): Plan[] {
    const { spans, sources, dropped } = picksAt(input.shape, attrs);
    const from = spans.reduce(spannedSpec, input);
    const output = from.with({ dims: sources.map((d) => (d === null ? wholeDim(1) : from.dims[d])) });
    const moves = from.size > 0 && dropped.some((d) => input.dims[d].cuts.length > 2);
    return [{ inputs: [input], outputs: [output], moves: moves ? [{ from, to: from.unsharded(dropped) }] : undefined }];
  },

  get_expand_impl(_kernel, { inputs: [input], moves }, attrs): Expansion<readonly ['input']> | undefined {
    if (!moves) return undefined;
    const [{ from, to }] = moves;
    const { spans } = picksAt(input.shape, attrs);
    return function* (rank, [shard]) {
      const part = shard.view({
        shape: from.boxOf(rank.rank).shape,
        strides: spans.map(({ step }, d) => shard.strides[d] * step),
        offset: firstPicked(shard, spans, rank.inputs[0]),
      });
      return (yield* rank.redistribute(part, from, to)).reshape(rank.outputs[0].shape);
    };
  },

  kernel([shard], attrs, { inputs, outputs }) {
    const picks = picksAt(inputs[0].globalShape, attrs);
    return shard.view(arranged(shard, picks, outputs[0].shape, firstPicked(shard, picks.spans, inputs[0])));
  },

  view(input, attrs) {
    const picks = picksAt(input.shape, attrs);
    let { offset } = input;
    for (const { dim, start } of picks.spans) offset += start * input.strides[dim];
    return [arranged(input, picks, picks.shape, offset)];
  },

  saves: [],
  vjp(grad, [input], attrs, { call }) {
    const { shape } = input;
    const { spans } = picksAt(shape, attrs);
    const widen = (part: Tensor, { dim, start, length, step }: Span): Tensor =>
      length === shape[dim] ? part : unsliced(call, [part], input, dim, [start], step);
    return [spans.reduce(widen, grad.reshape(spans.map(({ length }) => length)))];
  },

  samples(draw) {
    const input = draw.tensor({ shape: { maxDims: 4, minLength: draw.int(0, 7) === 7 ? 0 : 1, maxLength: 5 } });
    const items = input.shape.map((length) => drawItem(draw, length));
    if (draw.bool()) items.splice(draw.int(0, items.length), draw.int(0, 2), '...');
    if (draw.bool()) items.splice(draw.int(0, items.length), 0, null);
    return { inputs: [input], attrs: { items, keepdim: draw.int(0, 3) === 3 } };
  },
});
