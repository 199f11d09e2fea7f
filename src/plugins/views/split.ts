/** `split` and its kin. Each only says where the pieces lie; like any slices, they move no data. */
import * as z from 'zod';
import {
  attr,
  cutsFromLengths,
  defineComposite,
  defineOp,
  lengthsOf,
  range,
  ShardwiseError,
  show,
  type Call,
  type Cuts,
  type Draw,
  type Sample,
  type Tensor,
} from '../../kit.js';
import { existingDim, spannedGeometry, spannedShard, spannedSpec, spanOf, type Span } from './span.js';
import { unsliced } from './unslice.js';

/** The most tensors that one `split` or `unbind` returns. */
const MAX_PIECES = 2 ** 17;

export function checkPieceCount(count: number): number {
  if (count <= MAX_PIECES) return count;
  throw new ShardwiseError(
    'TOO_LARGE',
    `there would be ${count} pieces, but the most is ${MAX_PIECES}. Take fewer at a time.`,
  );
}

/** Piece k lies between two cuts, and is empty if they fall. */
function piece(k: number, { dim, cuts }: { dim: number; cuts: Cuts }): Span {
  return { dim, start: cuts[k], length: Math.max(cuts[k + 1] - cuts[k], 0), step: 1 };
}

export const splitAt = defineOp({
  name: 'splitAt',
  summary: 'A view of what lies between each cut and the next.',
  hidden: true,
  inputs: ['input'],
  attrs: { dim: attr.length, cuts: attr.shape.min(2) },
  returnsList: true,

  infer_layout([input], attrs) {
    const length = input.shape[existingDim(attrs.dim, input.ndim)];
    if (attrs.cuts.some((cut) => cut > length))
      throw new ShardwiseError('OUT_OF_RANGE', `cuts is ${show(attrs.cuts)}. Keep them within length ${length}.`);
    return [{ inputs: [input], outputs: range(attrs.cuts.length - 1).map((k) => spannedSpec(input, piece(k, attrs))) }];
  },

  kernel: ([shard], attrs, { inputs, outputs }) =>
    outputs.map((output, k) => spannedShard(shard, piece(k, attrs), inputs[0], output)),
  view: (input, { dim, cuts }, outputs) =>
    outputs.map(({ shape }, k) => spannedGeometry(input, shape, dim, cuts[k], 1)),

  saves: [],
  vjp(_grad, [input], { dim, cuts }, { grads, call }) {
    const parts = grads as readonly Tensor[];
    if (lengthsOf(cuts).every((length) => length >= 0)) return [unsliced(call, parts, input, dim, cuts.slice(0, -1))];
    // After a cut that falls, pieces overlap.
    return [parts.map((part, k) => unsliced(call, [part], input, dim, [cuts[k]])).reduce((sum, term) => sum.add(term))];
  },

  samples(draw) {
    const input = draw.tensor({ shape: { minDims: 1 } });
    const dim = draw.int(0, input.shape.length - 1);
    return { inputs: [input], attrs: { dim, cuts: range(draw.int(2, 4)).map(() => draw.int(0, input.shape[dim])) } };
  },
});

function pieces(call: Call, input: Tensor, dim: number, cutsOf: (length: number) => Cuts): Tensor[] {
  const d = existingDim(dim, input.ndim);
  const cuts = cutsOf(input.shape[d]);
  return checkPieceCount(cuts.length - 1) === 0 ? [] : call<Tensor[]>('splitAt', [input], { dim: d, cuts });
}

function everyNth(size: number, count: number, length: number): Cuts {
  return range(checkPieceCount(count) + 1).map((k) => Math.min(k * size, length));
}

function sectionCuts(indices: number | readonly number[], length: number): Cuts {
  if (typeof indices !== 'number')
    return [0, ...indices.map((start) => spanOf([length], { dim: 0, start, step: 1 }).start), length];
  const [size, longer] = [Math.floor(length / indices), length % indices];
  return range(checkPieceCount(indices) + 1).map((k) => k * size + Math.min(k, longer));
}

function equalSectionCuts(indices: number | readonly number[], length: number): Cuts {
  if (typeof indices !== 'number' || length % indices === 0) return sectionCuts(indices, length);
  throw new ShardwiseError(
    'SHAPE',
    `indices is ${indices}, which does not divide length ${length}. Use tensorSplit, which allows unequal pieces.`,
  );
}

const count = attr.int.min(1, { error: 'Pass a whole number, 1 or more' });
const sections = z.union([count, attr.ints], { error: 'Pass a number of pieces, or a list of indices' });

function drawSections(draw: Draw, length: number): number | number[] {
  if (draw.bool()) return draw.int(1, 3);
  const indices = range(draw.int(0, 3)).map(() => draw.int(draw.pick([0, 0, -length - 1]), length + 1));
  return draw.bool() ? indices : indices.sort((a, b) => a - b);
}

function splitSamples(attrsFor: (draw: Draw, length: number) => Record<string, unknown>): (draw: Draw) => Sample {
  return (draw) => {
    const input = draw.tensor({ shape: { minDims: 1, maxLength: 7 } });
    const dim = draw.dim(input.shape.length);
    return { inputs: [input], attrs: { ...attrsFor(draw, input.shape.at(dim)!), dim } };
  };
}

export const split = defineComposite({
  name: 'split',
  summary: 'Views of pieces of a dim: of one length, with a shorter last one, or of the lengths listed.',
  inputs: ['input'],
  attrs: {
    splitSizeOrSections: z.union([attr.length, attr.shape], { error: 'Pass a length, or a list of lengths' }),
    dim: attr.int.default(0),
  },
  returnsList: true,
  compose: ([input], { splitSizeOrSections: sizes, dim }, call) =>
    pieces(call, input, dim, (length) => {
      const cuts =
        typeof sizes === 'number'
          ? everyNth(sizes, sizes === 0 || length === 0 ? 1 : Math.ceil(length / sizes), length)
          : cutsFromLengths(sizes);
      if (cuts.at(-1) === length) return cuts;
      throw new ShardwiseError(
        'SHAPE',
        `splitSizeOrSections is ${show(sizes)}, but dim ${dim} has length ${length}. Pass lengths that add up to it, or one above 0.`,
      );
    }),
  samples: splitSamples((draw, length) => {
    const inner = range(draw.int(0, 3)).map(() => draw.int(0, length));
    const sizes = lengthsOf([0, ...inner.sort((a, b) => a - b), length + draw.pick([0, 0, 0, 0, 1])]);
    return { splitSizeOrSections: draw.bool() ? sizes : draw.int(1, 4) };
  }),
});

export const chunk = defineComposite({
  name: 'chunk',
  summary: 'Views of at most `chunks` pieces of a dim, all of one length but the last.',
  inputs: ['input'],
  attrs: { chunks: count, dim: attr.int.default(0) },
  returnsList: true,
  compose: ([input], { chunks, dim }, call) =>
    pieces(call, input, dim, (length) => {
      const size = Math.ceil(length / chunks);
      return everyNth(size, length === 0 ? chunks : Math.ceil(length / size), length);
    }),
  samples: splitSamples((draw) => ({ chunks: draw.int(1, 4) })),
});

export const tensorSplit = defineComposite({
  name: 'tensorSplit',
  summary:
    'Views of pieces of a dim: between the `indices` listed, or, given a number, that many of nearly one length.',
  inputs: ['input'],
  attrs: { indices: sections, dim: attr.int.default(0) },
  returnsList: true,
  compose: ([input], { indices, dim }, call) => pieces(call, input, dim, (length) => sectionCuts(indices, length)),
  samples: splitSamples((draw, length) => ({ indices: drawSections(draw, length) })),
});

export const hsplit = defineComposite({
  name: 'hsplit',
  summary: '`tensorSplit` of the columns: dim 1, or the only dim. A number of pieces must divide its length.',
  inputs: ['input'],
  attrs: { indices: sections },
  returnsList: true,
  compose: ([input], { indices }, call) =>
    pieces(call, input, input.ndim > 1 ? 1 : 0, (length) => equalSectionCuts(indices, length)),
  samples: (draw) => ({ inputs: [draw.tensor({ shape: { minDims: 1 } })], attrs: { indices: drawSections(draw, 4) } }),
});

export const vsplit = defineComposite({
  ...hsplit,
  name: 'vsplit',
  summary: '`tensorSplit` of the rows of a tensor with 2 dims or more. A number of pieces must divide their count.',
  compose([input], { indices }, call) {
    if (input.ndim < 2) throw new ShardwiseError('SHAPE', `input has shape ${show(input.shape)}. Pass 2 dims or more.`);
    return pieces(call, input, 0, (length) => equalSectionCuts(indices, length));
  },
  samples: (draw) => ({ inputs: [draw.tensor({ shape: { minDims: 2 } })], attrs: { indices: drawSections(draw, 4) } }),
});
