/** Powers and roots. */
import { defineComposite, widened, type Tensor } from '../../kit.js';
import { floating, numeric } from './dtypes.js';
import { naturalExponent } from './guards.js';
import { withInPlace } from './pointwise.js';
import { operands } from './samples.js';
import { fromOutput, unary } from './unary.js';

export const [pow, pow_] = withInPlace({
  name: 'pow',
  summary: '`input` to the power `exponent`.',
  inputs: ['input', 'exponent'],
  dtype: numeric,
  native: (_attrs, _dtype, [, exponent]) => ['pow', Number(exponent.scalar !== undefined)],
  guards: { exponent: naturalExponent },
  saves: { input: ['input', 'exponent'], exponent: ['input', 'exponent', 'output'] },
  vjp(grad, inputs, _attrs, { output }) {
    const [base, exponent] = inputs.map((input) => input.to(widened(grad.dtype)));
    // Where the power is constant, an operand is replaced first, so that no 0 meets an infinity in any derivative.
    return [
      (): Tensor => grad.mul(exponent).mul(base.pow(exponent.sub(1).maskedFill(exponent.eq(0), 0))),
      (): Tensor => grad.mul(output).mul(base.maskedFill(base.eq(0).logicalAnd(exponent.ge(0)), 1).log()),
    ];
  },
  samples: (draw) => operands(2, draw.bool() ? { dtype: 'number' } : { dtype: 'float', min: 0.25, max: 3 })(draw),
});

const squaring = { inputs: ['input'], samples: operands(1) } as const;

export const square = defineComposite({
  ...squaring,
  name: 'square',
  summary: '`input * input`.',
  compose: ([input]) => input.pow(2),
});
export const square_ = defineComposite({
  ...squaring,
  name: 'square_',
  summary: '`square` in place.',
  inPlace: true,
  compose: ([input]) => input.pow_(2),
});

export const [reciprocal, reciprocal_] = unary(
  'reciprocal',
  '`1 / input`.',
  fromOutput((grad, y) => grad.mul(y).mul(y).neg()),
);
export const [sqrt, sqrt_] = unary(
  'sqrt',
  'The square root.',
  fromOutput((grad, y) => grad.div(y.mul(2))),
  { min: 0.1, max: 9 },
);
export const [rsqrt, rsqrt_] = unary(
  'rsqrt',
  '`1 / sqrt(input)`.',
  fromOutput((grad, y) => grad.mul(y.pow(3)).mul(-0.5)),
  { min: 0.1, max: 9 },
);

export const [hypot, hypot_] = withInPlace({
  name: 'hypot',
  summary: '`sqrt(input ** 2 + other ** 2)`, without overflow on the way.',
  inputs: ['input', 'other'],
  dtype: floating,
  saves: { input: ['input', 'output'], other: ['other', 'output'] },
  vjp: (grad, inputs, _attrs, { output }) => inputs.map((side) => (): Tensor => grad.mul(side.div(output))),
  samples: operands(2, { dtype: 'float' }),
});
