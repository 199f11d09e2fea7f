/** Comparisons and tests, which give bools. */
import { attr, isFloat, resultDType } from '../../kit.js';
import { real, requireAlike } from './dtypes.js';
import { pointwise, withInPlace, type Pointwise } from './pointwise.js';
import { drawOperands, operands } from './samples.js';
import { FLAT } from './unary.js';

function comparison(name: string, operator: string): Pointwise<readonly ['input', 'other']> {
  return {
    ...FLAT,
    name,
    summary: `Whether \`input ${operator} other\`.`,
    inputs: ['input', 'other'],
    dtype: resultDType,
    tests: true,
    // A narrow range makes ties common.
    samples: (draw) => operands(2, draw.bool() ? {} : { min: 0, max: 2 })(draw),
  };
}

export const [eq, eq_] = withInPlace(comparison('eq', '=='));
export const [ne, ne_] = withInPlace(comparison('ne', '!='));
export const [lt, lt_] = withInPlace(comparison('lt', '<'));
export const [le, le_] = withInPlace(comparison('le', '<='));
export const [gt, gt_] = withInPlace(comparison('gt', '>'));
export const [ge, ge_] = withInPlace(comparison('ge', '>='));

function test(name: string, summary: string): Pointwise<readonly ['input']> {
  return { name, summary, inputs: ['input'], dtype: real, tests: true, samples: operands(1, { dtype: 'float' }) };
}

export const isnan = pointwise(test('isnan', 'Whether each element is NaN.'));
export const isinf = pointwise(test('isinf', 'Whether each element is infinite.'));
export const isfinite = pointwise(test('isfinite', 'Whether each element is neither infinite nor NaN.'));
export const signbit = pointwise(test('signbit', 'Whether each element is negative or -0. NaN never is.'));

const tolerance = attr.number.min(0, { error: 'Pass a number, 0 or more' });

export const isclose = pointwise({
  name: 'isclose',
  summary: 'Whether `|input - other| <= atol + rtol * |other|`. Equal infinities are close.',
  inputs: ['input', 'other'],
  attrs: { rtol: tolerance.default(1e-5), atol: tolerance.default(1e-8), equalNan: attr.bool.default(false) },
  tests: true,
  dtype(inputs) {
    requireAlike(inputs);
    const dtype = resultDType(inputs);
    return isFloat(dtype) ? dtype : 'float64';
  },
  native: ({ rtol, atol, equalNan }) => ['isclose', rtol, atol, Number(equalNan)],
  samples: (draw) => ({
    inputs: drawOperands(draw, 2),
    attrs: { rtol: draw.pick([undefined, 0.5]), atol: draw.pick([undefined, 2]), equalNan: draw.bool() },
  }),
});
