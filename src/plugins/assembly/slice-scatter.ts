/** Slice update without a write: a copy of the input in which one slice is replaced. */
import {
  attr,
  defineComposite,
  defineOp,
  sameItems,
  ShardwiseError,
  show,
  type Plan,
  type Shape,
  type Tensor,
} from '../../kit.js';
import { wrapIndex } from '../views/select.js';
import { BOUNDS, drawBounds } from '../views/slice.js';
import { existingDim, spannedShard, spannedSpec, spanOf } from '../views/span.js';
import { outputsLike } from './cat.js';

function checkSource(src: Shape, slice: Shape): void {
  if (sameItems(src, slice)) return;
  throw new ShardwiseError(
    'SHAPE',
    `src has shape ${show(src)}, but the slice has ${show(slice)}. Expand or reshape it.`,
  );
}

export const sliceScatter = defineOp({
  name: 'sliceScatter',
  summary: 'A copy of `input` with `src` in place of a `slice`.',
  inputs: ['input', 'src'],
  attrs: BOUNDS,
  strided: true,
  linear: () => [[0, 1]],
  roundsNothing: true,

  infer_layout([input, src], attrs): Plan[] {
    const span = spanOf(input.shape, attrs);
    const { dim, start, step } = span;
    checkSource(src.shape, input.shape.with(dim, span.length));
    // Cuts of the whole that leave each index of src where it is.
    const { axes, cuts } = src.dims[dim];
    const length = input.shape[dim];
    const around = cuts.map((cut, i) =>
      i === 0 ? 0 : i === cuts.length - 1 ? length : Math.min(start + cut * step, length),
    );
    const wishes = [input, src.with({ dims: src.dims.with(dim, { axes, cuts: around }) })];
    return outputsLike(wishes, input.dtype, attrs.layout).map((output) => ({
      inputs: [output, src.with({ dims: spannedSpec(output, span).dims })],
      outputs: [output],
    }));
  },

  kernel([shard, src], attrs, site) {
    const out = site.empty().assign(shard);
    spannedShard(out, spanOf(site.inputs[0].globalShape, attrs), site.inputs[0], site.inputs[1]).assign(src);
    return out;
  },

  saves: [],
  vjp(grad, _inputs, { dim, start, end, step }, { call }) {
    const slice = grad.slice(dim, start, end, step);
    return [(): Tensor => grad.sliceScatter(call('zerosLike', [slice]), dim, start, end, step), slice];
  },

  samples(draw) {
    const input = draw.tensor({ shape: { minDims: 1, maxLength: 7 } });
    const bounds = drawBounds(draw, input.shape);
    const { dim, length } = spanOf(input.shape, bounds);
    const shape = input.shape.with(dim, length + Number(draw.int(0, 11) === 11));
    return {
      inputs: [input, draw.tensor({ shape, dtype: draw.int(0, 4) === 4 ? 'all' : input.dtype })],
      attrs: { ...bounds },
    };
  },
});

export const selectScatter = defineComposite({
  name: 'selectScatter',
  summary: 'A copy of `input` with `src` in place of what `select` gives.',
  inputs: ['input', 'src'],
  attrs: { dim: attr.int, index: attr.int },

  compose([input, src], { dim, index, layout }, call) {
    const d = existingDim(dim, input.ndim);
    const start = wrapIndex(index, input.shape, d);
    checkSource(src.shape, input.shape.toSpliced(d, 1));
    return call('sliceScatter', [input, src.unsqueeze(d)], { dim: d, start, end: start + 1, layout });
  },

  samples(draw) {
    const input = draw.tensor({ shape: { minDims: 1, minLength: 1 } });
    const dim = draw.dim(input.shape.length);
    const length = input.shape.at(dim)!;
    const src = draw.tensor({ shape: input.shape.toSpliced(dim, 1), dtype: input.dtype });
    return { inputs: [input, src], attrs: { dim, index: draw.int(-length, length - draw.pick([1, 1, 1, 0])) } };
  },
});
