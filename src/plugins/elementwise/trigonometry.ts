/** Trigonometric and hyperbolic functions. Angles are in radians. */
import type { Tensor } from '../../kit.js';
import { real } from './dtypes.js';
import { withInPlace } from './pointwise.js';
import { operands } from './samples.js';
import { fromInput, fromOutput, unary } from './unary.js';

const MODEST = { min: -4, max: 4 };
const UNIT = { min: -0.9, max: 0.9 };

const oneMinusSquare = (x: Tensor): Tensor => x.square().neg().add(1);

export const [sin, sin_] = unary(
  'sin',
  'The sine.',
  fromInput((grad, x) => grad.mul(x.cos())),
  MODEST,
);
export const [cos, cos_] = unary(
  'cos',
  'The cosine.',
  fromInput((grad, x) => grad.mul(x.sin()).neg()),
  MODEST,
);
export const [tan, tan_] = unary(
  'tan',
  'The tangent.',
  fromOutput((grad, y) => grad.mul(y.square().add(1))),
  UNIT,
);
export const [asin, asin_] = unary(
  'asin',
  'The inverse sine.',
  fromInput((grad, x) => grad.mul(oneMinusSquare(x).rsqrt())),
  UNIT,
);
export const [acos, acos_] = unary(
  'acos',
  'The inverse cosine.',
  fromInput((grad, x) => grad.mul(oneMinusSquare(x).rsqrt()).neg()),
  UNIT,
);
export const [atan, atan_] = unary(
  'atan',
  'The inverse tangent.',
  fromInput((grad, x) => grad.div(x.square().add(1))),
);

export const [sinh, sinh_] = unary(
  'sinh',
  'The hyperbolic sine.',
  fromInput((grad, x) => grad.mul(x.cosh())),
  MODEST,
);
export const [cosh, cosh_] = unary(
  'cosh',
  'The hyperbolic cosine.',
  fromInput((grad, x) => grad.mul(x.sinh())),
  MODEST,
);
export const [asinh, asinh_] = unary(
  'asinh',
  'The inverse hyperbolic sine.',
  fromInput((grad, x) => grad.mul(x.square().add(1).rsqrt())),
);
export const [acosh, acosh_] = unary(
  'acosh',
  'The inverse hyperbolic cosine.',
  fromInput((grad, x) => grad.mul(x.square().sub(1).rsqrt())),
  { min: 1.1, max: 9 },
);
export const [atanh, atanh_] = unary(
  'atanh',
  'The inverse hyperbolic tangent.',
  fromInput((grad, x) => grad.div(oneMinusSquare(x))),
  UNIT,
);

export const [atan2, atan2_] = withInPlace({
  name: 'atan2',
  summary: 'The angle of the point whose y is `input` and whose x is `other`.',
  inputs: ['input', 'other'],
  dtype: real,
  saves: ['input', 'other'],
  vjp(grad, inputs) {
    const [y, x] = inputs.map((input) => input.to(grad.dtype));
    const squared = y.square().add(x.square());
    const share = grad.div(squared.maskedFill(squared.eq(0), 1));
    return [(): Tensor => share.mul(x), (): Tensor => share.mul(y).neg()];
  },
  samples: operands(2, { dtype: 'float' }),
});
