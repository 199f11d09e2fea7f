/** Logical ops, for which any nonzero value is true, and bitwise ops. */
import { bitwise, integral } from './dtypes.js';
import { withInPlace, type Pointwise } from './pointwise.js';
import { operands } from './samples.js';
import { FLAT, unary } from './unary.js';

type Binary = Pointwise<readonly ['input', 'other']>;

function logical(gate: 'And' | 'Or' | 'Xor'): Binary {
  return {
    ...FLAT,
    name: `logical${gate}`,
    summary: `The logical ${gate.toLowerCase()}. Any value but 0 is true.`,
    inputs: ['input', 'other'],
    dtype: () => 'bool',
    native: () => [`bitwise${gate}`],
    samples: (draw) => operands(2, draw.bool() ? {} : { min: 0, max: 1 })(draw),
  };
}

export const [logicalAnd, logicalAnd_] = withInPlace(logical('And'));
export const [logicalOr, logicalOr_] = withInPlace(logical('Or'));
export const [logicalXor, logicalXor_] = withInPlace(logical('Xor'));
export const [logicalNot, logicalNot_] = unary(
  'logicalNot',
  'Whether each element is 0.',
  { ...FLAT, dtype: () => 'bool', native: () => ['bitwiseNot'] },
  { dtype: 'all' },
);

function onBits(gate: 'And' | 'Or' | 'Xor'): Binary {
  return {
    name: `bitwise${gate}`,
    summary: `The bitwise ${gate.toLowerCase()} of integers or bools.`,
    inputs: ['input', 'other'],
    dtype: bitwise,
    samples: operands(2, { dtype: 'integer' }),
  };
}

export const [bitwiseAnd, bitwiseAnd_] = withInPlace(onBits('And'));
export const [bitwiseOr, bitwiseOr_] = withInPlace(onBits('Or'));
export const [bitwiseXor, bitwiseXor_] = withInPlace(onBits('Xor'));
export const [bitwiseNot, bitwiseNot_] = unary(
  'bitwiseNot',
  'Flips every bit of integers or bools.',
  { dtype: bitwise },
  { dtype: 'integer' },
);

function shift(side: 'Left' | 'Right'): Binary {
  return {
    name: `bitwise${side}Shift`,
    summary: `Shifts integers ${side.toLowerCase()} by \`other\` bits. A negative count shifts all bits out.`,
    inputs: ['input', 'other'],
    dtype: integral,
    samples: (draw) => operands(2, { dtype: 'integer', ...(draw.bool() && { min: 0, max: 70 }) })(draw),
  };
}

export const [bitwiseLeftShift, bitwiseLeftShift_] = withInPlace(shift('Left'));
export const [bitwiseRightShift, bitwiseRightShift_] = withInPlace(shift('Right'));
