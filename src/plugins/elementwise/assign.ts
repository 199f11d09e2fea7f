/** Ops that overwrite a tensor. */
import { defineOp, elementwiseRule, local } from '../../kit.js';
import { requireLone } from './dtypes.js';
import { inRange } from './guards.js';
import { drawLone, drawOperands } from './samples.js';

const OVERWRITING = { inPlace: true, overwrites: true, roundsNothing: true, strided: true, saves: [] } as const;

export const copy_ = defineOp({
  ...OVERWRITING,
  name: 'copy_',
  summary: 'Overwrites `input` with `src`, broadcast and cast.',
  inputs: ['input', 'src'],
  linear: () => [[0, 1]],
  infer_layout: (inputs) => elementwiseRule(inputs, { dtype: inputs[0].dtype, inPlace: true }),
  kernel: ([input, src]) => input.assign(src),
  vjp: (grad) => [null, grad],
  samples: (draw) => ({ inputs: drawOperands(draw, 2) }),
});

export const fill_ = defineOp({
  ...OVERWRITING,
  name: 'fill_',
  summary: 'Overwrites every element with `value`, a number or a 0-d tensor.',
  inputs: ['input', 'value'],
  allowsOverlap: true,
  linear: ([, value]) => [value.scalar === 'zero' ? [0] : [0, 1]],
  infer_layout([input, value]) {
    requireLone('value', value);
    return [{ inputs: [input, value], outputs: [input] }];
  },
  checks: ([input, value]) => (inRange.applies(value, input.dtype, []) ? [1] : []),
  check: ([, value], _attrs, site) => inRange.fault('value', value, site.plan.inputs[0].dtype, site, 1),
  kernel: ([input, value]) => input.assign(value),
  vjp: (grad) => [null, grad],
  samples(draw) {
    const input = draw.tensor();
    return { inputs: [input, drawLone(draw, draw.bool() ? draw.dtype() : input.dtype)] };
  },
});

export const zero_ = defineOp({
  ...OVERWRITING,
  name: 'zero_',
  summary: 'Overwrites every element with 0.',
  inputs: ['input'],
  allowsOverlap: true,
  linear: () => [[0]],
  infer_layout: ([input]) => [{ inputs: [input], outputs: [input] }],
  kernel: ([input], _attrs, { device }) => input.assign(local.scalar(device, 0, 'float64')),
  vjp: () => [],
  samples: (draw) => ({ inputs: [draw.tensor()] }),
});
