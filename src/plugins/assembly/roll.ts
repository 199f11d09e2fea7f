import { attr, defineComposite, defineOp, range, ShardwiseError, show, type Draw, type Sample } from '../../kit.js';
import { existingDim } from '../views/span.js';
import type { DimMap } from './dim-map.js';
import { remapping } from './remap.js';

function rolled(length: number, by: number): DimMap | undefined {
  if (by === 0) return undefined;
  return { length, shift: 0, runs: [by - length, by].map((at) => ({ at, length, from: 0, step: 1 })) };
}

function unpaired(shifts: unknown, dims: unknown): ShardwiseError {
  return new ShardwiseError(
    'INVALID_ARGUMENT',
    `shifts is ${show(shifts)} and dims is ${show(dims)}. Give one shift per dim, or one shift and no dims.`,
  );
}

function rollSamples(draw: Draw): Sample {
  const input = draw.tensor({ shape: { minDims: 1, maxLength: 7 } });
  const dims = range(draw.int(1, 3)).map(() => draw.dim(input.shape.length));
  return { inputs: [input], attrs: { shifts: dims.map(() => draw.int(-8, 8)), dims } };
}

export const rollDims = defineOp({
  name: 'rollDims',
  summary: '`roll` along dims that are named.',
  hidden: true,
  inputs: ['input'],
  attrs: { shifts: attr.ints, dims: attr.ints },
  ...remapping<{ shifts: number[]; dims: number[] }>((shape, { shifts, dims }) => {
    if (shifts.length !== dims.length) throw unpaired(shifts, dims);
    const totals = shape.map(() => 0);
    dims.forEach((dim, i) => {
      const d = existingDim(dim, shape.length, 'dims');
      if (shape[d] > 0) totals[d] = (totals[d] + (shifts[i] % shape[d]) + shape[d]) % shape[d];
    });
    return shape.map((length, d) => rolled(length, totals[d]));
  }),
  vjp: (grad, _inputs, { shifts, dims }) => [
    grad.roll(
      shifts.map((shift) => -shift),
      dims,
    ),
  ],
  samples: rollSamples,
});

export const roll = defineComposite({
  name: 'roll',
  summary: 'A copy shifted along `dims`, where what leaves one end enters at the other. Without `dims`, as if flat.',
  inputs: ['input'],
  attrs: { shifts: attr.dims, dims: attr.dims.default([]) },

  compose([input], { shifts, dims, layout }, call) {
    const [steps, named] = [shifts, dims].map((given) => (typeof given === 'number' ? [given] : given));
    if (named.length > 0) return call('rollDims', [input], { shifts: steps, dims: named, layout });
    if (steps.length !== 1) throw unpaired(shifts, dims);
    const result = call('rollDims', [input.flatten()], { shifts: steps, dims: [0] }).reshape(input.shape);
    // A reshape that moved data would give a tracked copy, which cannot be written.
    return input.layout.dims.some((axes) => axes.length > 0) ? result.clone() : result;
  },

  samples: (draw) =>
    draw.int(0, 2) < 2 ? rollSamples(draw) : { inputs: [draw.tensor()], attrs: { shifts: draw.int(-9, 9) } },
});
