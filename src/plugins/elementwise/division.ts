/** Quotients and remainders. */
import { attr, type Tensor } from '../../kit.js';
import { numeric, real } from './dtypes.js';
import { nonzeroDivisor } from './guards.js';
import { withInPlace, type Pointwise } from './pointwise.js';
import { drawOperands, operands } from './samples.js';
import { FLAT } from './unary.js';

type Rounding = 'floor' | 'trunc';

const DIVIDING = { inputs: ['input', 'other'], guards: { other: nonzeroDivisor } } as const;
const ROUNDING = { ...DIVIDING, dtype: numeric, samples: operands(2, { dtype: 'number' }) };

export const [div, div_] = withInPlace({
  ...DIVIDING,
  name: 'div',
  summary: 'The elementwise quotient: a float, unless `roundingMode` rounds it down or towards zero.',
  attrs: { roundingMode: attr.oneOf('floor', 'trunc').nullish() },
  signatures: ['input, other'],
  dtype: (inputs, { roundingMode }) => (roundingMode ? numeric(inputs) : real(inputs)),
  native: ({ roundingMode }) => [roundingMode ? `${roundingMode}Divide` : 'div'],
  // Over 0, a term of 0 would give NaN where the sum gives infinity.
  linear: ([, { scalar }], { roundingMode }, mayGrow) =>
    !roundingMode && (scalar === 'finite' || (scalar === 'fraction' && mayGrow)) ? [[0]] : [],
  saves: { input: ['other'], other: ['input', 'other'] },
  vjp: (grad, [input, other], { roundingMode }) =>
    roundingMode ? [] : [(): Tensor => grad.div(other), (): Tensor => grad.mul(input.div(other).div(other)).neg()],
  samples(draw) {
    const roundingMode = draw.pick([undefined, 'floor', undefined, 'trunc']);
    return { inputs: drawOperands(draw, 2, { dtype: roundingMode ? 'number' : 'float' }), attrs: { roundingMode } };
  },
});

export const [floorDivide, floorDivide_] = withInPlace({
  ...ROUNDING,
  ...FLAT,
  name: 'floorDivide',
  summary: 'The quotient, rounded down.',
});

function rest(name: string, summary: string, roundingMode: Rounding): Pointwise<typeof DIVIDING.inputs> {
  return {
    ...ROUNDING,
    name,
    summary,
    saves: { input: [], other: ['input', 'other'] },
    vjp: (grad, [input, other]) => [grad, (): Tensor => grad.mul(input.div(other, { roundingMode })).neg()],
  };
}

export const [remainder, remainder_] = withInPlace(
  rest('remainder', "The remainder that has the divisor's sign.", 'floor'),
);
export const [fmod, fmod_] = withInPlace(
  rest('fmod', "The remainder that has the dividend's sign, as `%` gives it.", 'trunc'),
);
