import type { DType, Scalar } from '../../src/index.js';
import type { CheckOptions } from '../../src/testing/index.js';
import { at, broadcast, build, cast, isFloat, isTensor, promoted, type Plain } from './plain.js';
import { erfc, isNegative, roundToEven, sigmoid, SMOOTH, softplus } from './real-functions.js';

type Input = Plain | Scalar;

/** What a function of floats may need: the attributes, the rounding of one step, and the dtype. */
interface Context {
  attrs: Record<string, number> & { approximate?: string; roundingMode?: 'floor' | 'trunc' };
  round: (x: number) => number;
  dtype: DType;
  inputs: readonly Input[];
}

/** An op as functions of one element of each input. An absent input is undefined. */
interface Elementwise {
  float?: (values: number[], context: Context) => Scalar;
  integer?: (values: bigint[], context: Context) => Scalar;
  /** The dtype to compute in; by default the inputs' promotion. */
  dtype?: (inputs: readonly Input[], attrs: Context['attrs']) => DType;
  /** It gives bools, and its operands are first rounded to the dtype. */
  tests?: boolean;
  epsilons?: number;
}

const real = (inputs: readonly Input[]) => (isFloat(promoted(...inputs)) ? promoted(...inputs) : 'float32');
const firstOf = (count: number) => (inputs: readonly Input[]) => promoted(...inputs.slice(0, count));

function options({ float, integer, dtype: dtypeOf, tests, epsilons }: Elementwise, inPlace: boolean): CheckOptions {
  const reference = (given: readonly (Input | null)[], attrs: Context['attrs']) => {
    const inputs = given as readonly Input[];
    const dtype = dtypeOf?.(inputs, attrs) ?? promoted(...inputs);
    const wide = isFloat(dtype) && dtype !== 'float64' ? 'float32' : dtype;
    const context = { attrs, dtype, inputs, round: (x: number) => cast(x, wide) as number };
    const result = tests ? 'bool' : dtype;
    const outer = inPlace ? (inputs[0] as Plain).dtype : result;
    return build(broadcast(...inputs), outer, (index) => {
      const values = inputs.map((input) => {
        if (input === null) return undefined;
        const lone = !isTensor(input) || input.shape.length === 0;
        return cast(at(input, index), lone && !tests ? wide : dtype);
      });
      const value = isFloat(dtype)
        ? float!(values as number[], context)
        : integer!(values.map((each) => (each === undefined ? each : BigInt(each))) as bigint[], context);
      return cast(cast(value, tests ? 'bool' : wide), outer);
    });
  };
  return { reference, referenceEpsilons: epsilons, runs: Number(process.env.RUNS ?? (inPlace ? 20 : 50)) };
}

/** For a function that is spelled alike for numbers and bigints. */
const both = (f: (values: number[], context: Context) => Scalar, rest: Elementwise = {}): Elementwise => ({
  float: f,
  integer: f as never,
  ...rest,
});
const smooth = (f: (x: number, context: Context) => number, epsilons = 4): Elementwise => ({
  float: ([x], context) => f(x, context),
  dtype: real,
  epsilons,
});
const smoothPair = (f: (a: number, b: number) => number): Elementwise => ({
  float: ([a, b]) => f(a, b),
  dtype: real,
  epsilons: 4,
});
const toWhole = (f: (x: number) => number): Elementwise => ({ float: ([x]) => f(x), integer: ([x]) => x });
const test = (f: (x: number) => boolean): Elementwise => ({ float: ([x]) => f(x), dtype: real, tests: true });
const logical = (f: (a: boolean, b: boolean) => boolean): Elementwise => ({
  integer: ([a, b]) => f(a === 1n, b === 1n),
  dtype: () => 'bool',
});

const remainder = (a: number, b: number) => (a % b && a % b < 0 !== b < 0 ? (a % b) + b : a % b);
const floored: Elementwise = {
  integer: ([a, b]) => (a - (remainder(a as never, b as never) as never as bigint)) / b,
  float([a, b], { round }) {
    if (b === 0) return a / b;
    const quotient = Math.round(round(round(round(a - (a % b)) / b) - Number(remainder(a, b) !== a % b)));
    return quotient === 0 && isNegative(a / b) ? -0 : quotient + 0;
  },
  epsilons: 2,
};
const truncated: Elementwise = { float: ([a, b], { round }) => Math.trunc(round(a / b)), integer: ([a, b]) => a / b };

function integerPower([base, exponent]: bigint[]): bigint {
  if (exponent < 0n) return base * base === 1n ? base ** -exponent : 0n;
  if (exponent === 0n) return 1n;
  return BigInt.asIntN(64, integerPower([base, exponent / 2n]) ** 2n * (exponent % 2n ? base : 1n));
}

function floatPower([base, exponent]: number[], { inputs }: Context): number {
  if (!isTensor(inputs[1]) && Math.abs(exponent) === 0.5) return Math.sqrt(base) ** Math.sign(exponent);
  // Unlike JavaScript, C takes these limits to be 1.
  return base === 1 || (base === -1 && Math.abs(exponent) === Infinity) ? 1 : base ** exponent;
}

const atLeast = (x: number, min?: number) => (min !== undefined && (x < min || Number.isNaN(min)) ? min : x);
const atMost = (x: number, max?: number) => (max !== undefined && (x > max || Number.isNaN(max)) ? max : x);
const sixths = (x: number) => Math.min(Math.max(x + 3, 0), 6);
const GREATEST: Record<string, number> = {
  float16: 65504,
  bfloat16: 255 * 2 ** 120,
  float32: 3.4028234663852886e38,
  float64: Number.MAX_VALUE,
};

const OPS: Record<string, Elementwise> = {
  ...Object.fromEntries(Object.entries(SMOOTH).map(([name, f]) => [name, smooth((x) => f(x))])),
  add: {
    dtype: firstOf(2),
    float: ([a, b, alpha = 1], { round }) => a + round(alpha * b),
    integer: ([a, b, alpha = 1n]) => a + alpha * b,
  },
  sub: {
    dtype: firstOf(2),
    float: ([a, b, alpha = 1], { round }) => a - round(alpha * b),
    integer: ([a, b, alpha = 1n]) => a - alpha * b,
  },
  mul: both(([a, b]) => a * b),
  neg: both(([x]) => -x),
  addcmul: {
    dtype: firstOf(3),
    float: ([x, a, b, value = 1], { round }) => x + round(round(value * a) * b),
    integer: ([x, a, b, value = 1n]) => x + value * a * b,
  },
  addcdiv: { dtype: firstOf(3), float: ([x, a, b, value = 1], { round }) => x + round(round(value * a) / b) },
  lerp: {
    dtype: firstOf(2),
    float: ([a, b, w], { round }) =>
      Math.abs(w) < 0.5 ? a + round(w * round(b - a)) : b + round(round(w - 1) * round(b - a)),
  },
  div: {
    dtype: (inputs, { roundingMode }) => (roundingMode ? promoted(...inputs) : real(inputs)),
    float: ([a, b], context) =>
      context.attrs.roundingMode
        ? (context.attrs.roundingMode === 'floor' ? floored : truncated).float!([a, b], context)
        : a / b,
    integer: (values, context) =>
      (context.attrs.roundingMode === 'floor' ? floored : truncated).integer!(values, context),
    epsilons: 2,
  },
  floorDivide: floored,
  remainder: both(([a, b]) => remainder(a, b)),
  fmod: both(([a, b]) => a % b),
  pow: { float: floatPower, integer: integerPower, epsilons: 4 },
  square: both(([x]) => x * x, { dtype: ([x]) => promoted(x, 2) }),
  hypot: smoothPair(Math.hypot),
  atan2: smoothPair(Math.atan2),
  logaddexp: smoothPair((a, b) => (a === b ? a + Math.LN2 : Math.max(a, b) + softplus(-Math.abs(a - b)))),
  xlogy: smoothPair((a, b) => (a === 0 && !Number.isNaN(b) ? 0 : a * Math.log(b))),
  erfc: smooth(erfc, 8),

  abs: { float: ([x]) => Math.abs(x), integer: ([x]) => (x < 0n ? -x : x) },
  sign: both(([x]) => Number(x > 0) - Number(x < 0)),
  copysign: { dtype: real, float: ([a, b]) => (isNegative(b) ? -Math.abs(a) : Math.abs(a)) },
  floor: toWhole(Math.floor),
  ceil: toWhole(Math.ceil),
  trunc: toWhole(Math.trunc),
  frac: { float: ([x]) => x - Math.trunc(x) },
  round: {
    integer: ([x]) => x,
    float: ([x], { attrs: { decimals }, round }) =>
      decimals >= 0
        ? roundToEven(round(x * 10 ** decimals)) / 10 ** decimals
        : roundToEven(round(x / 10 ** -decimals)) * 10 ** -decimals,
  },

  eq: both(([a, b]) => a === b, { tests: true }),
  ne: both(([a, b]) => a !== b, { tests: true }),
  lt: both(([a, b]) => a < b, { tests: true }),
  le: both(([a, b]) => a <= b, { tests: true }),
  gt: both(([a, b]) => a > b, { tests: true }),
  ge: both(([a, b]) => a >= b, { tests: true }),
  isnan: test(Number.isNaN),
  isinf: test((x) => Math.abs(x) === Infinity),
  isfinite: test(Number.isFinite),
  signbit: test(isNegative),
  isclose: {
    tests: true,
    dtype: (inputs) => (isFloat(promoted(...inputs)) ? promoted(...inputs) : 'float64'),
    float([a, b], { attrs: { rtol, atol, equalNan }, round }) {
      const gap = Math.abs(round(a - b));
      if (Number.isNaN(a) && Number.isNaN(b)) return equalNan;
      return a === b || (gap < Infinity && gap <= round(round(atol) + round(round(rtol) * Math.abs(b))));
    },
  },

  logicalAnd: logical((a, b) => a && b),
  logicalOr: logical((a, b) => a || b),
  logicalXor: logical((a, b) => a !== b),
  logicalNot: logical((a) => !a),
  bitwiseAnd: { integer: ([a, b]) => a & b },
  bitwiseOr: { integer: ([a, b]) => a | b },
  bitwiseXor: { integer: ([a, b]) => a ^ b },
  bitwiseNot: { integer: ([x], { dtype }) => (dtype === 'bool' ? !x : ~x) },
  bitwiseLeftShift: { integer: ([a, b]) => a << (b < 0n || b > 64n ? 64n : b) },
  bitwiseRightShift: { integer: ([a, b]) => a >> (b < 0n || b > 64n ? 64n : b) },

  maximum: { float: ([a, b]) => Math.max(a, b), integer: ([a, b]) => (a > b ? a : b) },
  minimum: { float: ([a, b]) => Math.min(a, b), integer: ([a, b]) => (a < b ? a : b) },
  clamp: both(([x, min, max]) => atMost(atLeast(x, min), max)),
  clampMin: both(([x, min]) => atLeast(x, min)),
  clampMax: both(([x, max]) => atMost(x, max)),
  nanToNum: {
    integer: ([x]) => x,
    float: ([x], { attrs: { nan, posinf, neginf }, dtype }) =>
      Number.isFinite(x) ? x : x > 0 ? (posinf ?? GREATEST[dtype]) : x < 0 ? (neginf ?? -GREATEST[dtype]) : nan,
  },

  relu: both(([x]) => atLeast(x, 0)),
  relu6: both(([x]) => atMost(atLeast(x, 0), 6)),
  hardtanh: both(([x], { attrs: { minVal, maxVal } }) => atMost(atLeast(x, minVal), maxVal)),
  leakyRelu: smooth((x, { attrs }) => (x > 0 ? x : attrs.negativeSlope * x)),
  elu: smooth((x, { attrs }) => (x > 0 ? x : attrs.alpha * Math.expm1(x))),
  silu: smooth((x) => x * sigmoid(x)),
  gelu: smooth((x, { attrs }) =>
    attrs.approximate === 'tanh'
      ? (x / 2) * (1 + Math.tanh(Math.sqrt(2 / Math.PI) * (x + 0.044715 * x ** 3)))
      : (x / 2) * erfc(-x / Math.SQRT2),
  ),
  softplus: smooth((x, { attrs: { beta, threshold }, round }) =>
    round(beta * x) > round(threshold) ? x : softplus(beta * x) / beta,
  ),
  logSigmoid: smooth((x) => -softplus(-x)),
  mish: smooth((x) => x * Math.tanh(softplus(x))),
  hardsigmoid: smooth((x) => sixths(x) / 6),
  hardswish: smooth((x, { round }) => round(x * sixths(x)) / 6),
};

/** For an op that only moves values, and so casts each just once. */
function moving(
  reference: (inputs: readonly Input[], attrs: { dtype: DType; invert: boolean }) => Plain,
  budget?: CheckOptions['budget'],
): CheckOptions {
  return { reference: reference as CheckOptions['reference'], budget };
}

const SILENT = { collectives: 0 };
const recast = (input: Input, dtype: DType, shape = broadcast(input)) =>
  build(shape, dtype, (index) => cast(at(input, index), dtype));
const overwrite = ([input, source = 0]: readonly Input[]) => recast(source, (input as Plain).dtype, broadcast(input));
const choose = (test: Input, yes: Input, no: Input, dtype: DType) =>
  build(broadcast(test, yes, no), dtype, (index) => cast(at(at(test, index) ? yes : no, index), dtype));
const maskedFill = moving(([input, mask, value]) => choose(mask, value, input, promoted(input)));

export default {
  ...Object.fromEntries(
    Object.entries(OPS).flatMap(([name, op]) => [
      [name, options(op, false)],
      [`${name}_`, options(op, true)],
    ]),
  ),
  where: moving(([condition, input, other]) => choose(condition, input, other, promoted(input, other))),
  maskedFill,
  maskedFill_: maskedFill,
  copy_: moving(overwrite),
  fill_: moving(overwrite, SILENT),
  zero_: moving(overwrite, SILENT),
  to: moving(([input], { dtype }) => recast(input, dtype), SILENT),
  typeAs: moving(([input, other]) => recast(input, promoted(other)), SILENT),
  isin: moving(([elements, tests], { invert }) => {
    const dtype = promoted(elements, tests);
    const members = (isTensor(tests) ? tests.values : [tests]).map((value) => cast(value, dtype));
    return build(
      broadcast(elements),
      'bool',
      (index) => members.some((member) => member === cast(at(elements, index), dtype)) !== invert,
    );
  }),
} satisfies Record<string, CheckOptions>;
