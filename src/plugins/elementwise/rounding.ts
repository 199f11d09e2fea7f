/** Signs and rounding. */
import { attr, isFloat, resultDType, type Tensor } from '../../kit.js';
import { floating, numeric, real } from './dtypes.js';
import { withInPlace } from './pointwise.js';
import { drawOperands, operands } from './samples.js';
import { FLAT, fromInput, unary } from './unary.js';

export const [abs, abs_] = unary(
  'abs',
  'The absolute value.',
  { dtype: numeric, ...fromInput((grad, x) => grad.mul(x.sign())) },
  { dtype: 'number' },
);
export const [sign, sign_] = unary(
  'sign',
  '-1, 0 or 1, by the sign; 0 for NaN.',
  { dtype: resultDType, ...FLAT },
  { dtype: 'all' },
);

export const [copysign, copysign_] = withInPlace({
  name: 'copysign',
  summary: 'The size of `input` with the sign of `other`. NaN counts as positive.',
  inputs: ['input', 'other'],
  dtype: real,
  saves: { input: ['input', 'output'], other: [] },
  vjp: (grad, [input], _attrs, { output }) => [(): Tensor => grad.mul(input.sign()).mul(output.sign())],
  samples: operands(2, { dtype: 'float' }),
});

function toWhole(name: 'floor' | 'ceil' | 'trunc', summary: string): ReturnType<typeof unary> {
  return unary(
    name,
    summary,
    { ...FLAT, dtype: numeric, native: (_attrs, dtype) => [isFloat(dtype) ? name : 'copy'] },
    { dtype: 'number' },
  );
}

export const [floor, floor_] = toWhole('floor', 'Rounds down.');
export const [ceil, ceil_] = toWhole('ceil', 'Rounds up.');
export const [trunc, trunc_] = toWhole('trunc', 'Rounds towards zero.');
export const [frac, frac_] = unary('frac', '`input - trunc(input)`.', {
  dtype: floating,
  saves: [],
  vjp: (grad) => [grad],
});

export const [round, round_] = withInPlace({
  ...FLAT,
  name: 'round',
  summary: 'Rounds to the nearest number with `decimals` places. Ties go to even.',
  inputs: ['input'],
  attrs: { decimals: attr.int.default(0) },
  dtype: (inputs, { decimals }) => (decimals === 0 ? numeric(inputs) : floating(inputs)),
  native: ({ decimals }, dtype) => [isFloat(dtype) ? 'round' : 'copy', decimals],
  samples: (draw) => ({
    inputs: drawOperands(draw, 1, { dtype: 'float' }),
    attrs: { decimals: draw.pick([0, 0, 1, -1]) },
  }),
});
