/** Exponentials, logarithms and the error function. */
import type { Tensor } from '../../kit.js';
import { floating, real } from './dtypes.js';
import { pointwise, withInPlace } from './pointwise.js';
import { operands } from './samples.js';
import { fromInput, fromOutput, unary } from './unary.js';

const MODEST = { min: -4, max: 4 };
const POSITIVE = { min: 0.1, max: 20 };

export const [exp, exp_] = unary(
  'exp',
  'e to the power `input`.',
  fromOutput((grad, y) => grad.mul(y)),
  MODEST,
);
export const [exp2, exp2_] = unary(
  'exp2',
  '2 to the power `input`.',
  fromOutput((grad, y) => grad.mul(y).mul(Math.LN2)),
  MODEST,
);
export const [expm1, expm1_] = unary(
  'expm1',
  '`exp(input) - 1`, precise near 0.',
  fromOutput((grad, y) => grad.mul(y.add(1))),
  MODEST,
);

export const [log, log_] = unary(
  'log',
  'The natural logarithm.',
  fromInput((grad, x) => grad.div(x)),
  POSITIVE,
);
export const [log2, log2_] = unary(
  'log2',
  'The logarithm to base 2.',
  fromInput((grad, x) => grad.div(x.mul(Math.LN2))),
  POSITIVE,
);
export const [log10, log10_] = unary(
  'log10',
  'The logarithm to base 10.',
  fromInput((grad, x) => grad.div(x.mul(Math.LN10))),
  POSITIVE,
);
export const [log1p, log1p_] = unary(
  'log1p',
  '`log(1 + input)`, precise near 0.',
  fromInput((grad, x) => grad.div(x.add(1))),
  POSITIVE,
);

const bell = (grad: Tensor, x: Tensor, sign: number): Tensor =>
  grad.mul(x.square().neg().exp()).mul((sign * 2) / Math.sqrt(Math.PI));

export const [erf, erf_] = unary(
  'erf',
  'The error function.',
  fromInput((grad, x) => bell(grad, x, 1)),
  MODEST,
);
export const [erfc, erfc_] = unary(
  'erfc',
  '`1 - erf(input)`, precise in the tail.',
  fromInput((grad, x) => bell(grad, x, -1)),
  MODEST,
);

export const logaddexp = pointwise({
  name: 'logaddexp',
  summary: '`log(exp(input) + exp(other))`, without overflow on the way.',
  inputs: ['input', 'other'],
  dtype: floating,
  saves: ['input', 'other'],
  vjp(grad, inputs) {
    const [a, b] = inputs.map((input) => input.to(grad.dtype));
    return [(): Tensor => grad.mul(a.sub(b).sigmoid()), (): Tensor => grad.mul(b.sub(a).sigmoid())];
  },
  samples: operands(2, { dtype: 'float' }),
});

export const [xlogy, xlogy_] = withInPlace({
  name: 'xlogy',
  summary: '`input * log(other)`, and 0 where `input` is 0.',
  inputs: ['input', 'other'],
  dtype: real,
  saves: ['input', 'other'],
  vjp: (grad, [input, other]) => [
    (): Tensor => grad.xlogy(other).maskedFill(input.eq(0).logicalAnd(other.le(0)), 0),
    (): Tensor => grad.mul(input).div(other),
  ],
  samples: (draw) => operands(2, { dtype: 'float', ...(draw.bool() && POSITIVE) })(draw),
});
