import { attr, defineOp } from '../../kit.js';
import { distinctDims, drawDims } from '../views/permute.js';
import { remapping } from './remap.js';

export const flip = defineOp({
  name: 'flip',
  summary: 'A copy with the order of the indices reversed in each of `dims`.',
  inputs: ['input'],
  attrs: { dims: attr.dims },
  signatures: ['input, ...dims'],
  ...remapping<{ dims: number | number[] }>((shape, { dims }) => {
    const flipped = distinctDims(dims, shape.length, 'dims');
    return shape.map((length, d) =>
      flipped.includes(d) ? { length, shift: 0, runs: [{ at: 0, length, from: length - 1, step: -1 }] } : undefined,
    );
  }),
  vjp: (grad, _inputs, { dims }) => [grad.flip([dims].flat())],
  samples(draw) {
    const input = draw.tensor();
    const ndim = input.shape.length;
    return { inputs: [input], attrs: { dims: draw.bool() ? draw.dim(ndim) : drawDims(draw, ndim, draw.int(0, ndim)) } };
  },
});
