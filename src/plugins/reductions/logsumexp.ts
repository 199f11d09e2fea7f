import { defineOp, isFloat, reductionRule } from '../../kit.js';
import { REDUCING, reductionSample } from './reducing.js';
import { byDim, mapped, overRows } from './rows.js';
import { aligned } from './spread.js';

export const logsumexp = defineOp({
  name: 'logsumexp',
  summary: 'The logarithm of the sum of exponentials over some dims, or over all, without overflow.',
  inputs: ['input'],
  attrs: REDUCING,
  tolerance: { epsilons: 16 },

  infer_layout: ([input], attrs) =>
    reductionRule(input, { ...attrs, reduce: 'expansion', dtype: isFloat(input.dtype) ? input.dtype : 'float32' }),

  ...overRows(byDim, function* (rows, [given]) {
    const input = given.to(rows.dtype);
    const top = yield* rows.extreme('max', input);
    return mapped('shiftedLog', [yield* rows.totalAbout('sumExponentials', input, top), top], rows.dtype);
  }),

  vjp: (grad, [input], attrs, { output }) => [
    aligned(grad, input, attrs).mul(input.sub(aligned(output, input, attrs)).exp()),
  ],

  samples: (draw) => reductionSample(draw, draw.tensor({ dtype: draw.bool() ? 'all' : 'float' })),
});
