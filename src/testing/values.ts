/** The elements of sample tensors. Each is one choice: small whole numbers come first, then fractions, then the odd ones. */
import type { TensorOptions } from '../core/draw.js';
import { integerRange, isFloat, isShortFloat, type DType, type Scalar } from '../dtype.js';
import { upTo, type Chooser, type Random } from './choices.js';

const WHOLES = 25;
const FRACTIONS = 2000;
const ODD = WHOLES + FRACTIONS;
/** A magnitude past which rounding and overflow make the order of a float reduction matter by more than a tolerance. */
const TAME = 1000;

/** `tame` leaves out the floats of extreme size, and `finite` NaN and the infinities as well. */
export type Temper = 'wild' | 'tame' | 'finite';

const FLOAT_EXTREMES: Partial<Record<DType, readonly number[]>> = {
  float16: [65504, -65504, 2 ** -24, 2048],
  bfloat16: [255 * 2 ** 120, -255 * 2 ** 120, 2 ** -133, 2 ** 20],
  float32: [(2 ** 24 - 1) * 2 ** 104, -(2 ** 24 - 1) * 2 ** 104, 2 ** -149, 2 ** 24],
  float64: [Number.MAX_VALUE, -Number.MAX_VALUE, Number.MIN_VALUE, 2 ** 53],
};

/** Whether a value is finite but too large or too small for results to be compared within a tolerance. */
export function isExtreme(value: Scalar): boolean {
  const size = Math.abs(Number(value));
  return (size > TAME && size < Infinity) || (size > 0 && size < 1e-7);
}

function oddValues(dtype: DType, finite: boolean, temper: Temper): readonly Scalar[] {
  if (!isFloat(dtype)) {
    const [least, most] = integerRange(dtype);
    if (dtype === 'int64') return [2n ** 53n + 1n, -(2n ** 53n) - 1n, most, least, most - 1n];
    return [most, least, most - 1n].map(Number);
  }
  return [
    ...(finite || temper === 'finite' ? [] : [NaN, Infinity, -Infinity, NaN]),
    -0,
    ...(temper === 'wild' ? FLOAT_EXTREMES[dtype]! : []),
  ];
}

/** The whole number of a range that is this far down the list 0, 1, -1, 2, -2..., begun at the end nearest to 0. */
export function nthSimplest(code: number, min: number, max: number): number {
  if (min >= 0) return min + code;
  if (max <= 0) return max - code;
  const paired = Math.min(-min, max);
  if (code <= 2 * paired) return code % 2 === 1 ? (code + 1) / 2 : 0 - code / 2;
  return max > paired ? code - paired : paired - code;
}

function decoder(dtype: DType, { min, max, finite = false }: TensorOptions, temper: Temper): (code: number) => Scalar {
  const bounded = min !== undefined || max !== undefined;
  const [least, most] = isFloat(dtype) ? [-Infinity, Infinity] : integerRange(dtype).map(Number);
  const low = Math.max(min ?? Math.min(-12, (max ?? 0) - 12), least);
  const high = Math.min(max ?? Math.max(12, (min ?? 0) + 12), most);
  const [first, last] = [Math.ceil(low), Math.floor(high)];
  const odd =
    bounded || dtype === 'bool'
      ? [low, high].map((end, i) => (isFloat(dtype) ? end : [first, last][i]))
      : oddValues(dtype, finite, temper);

  const valueOf = (code: number): Scalar => {
    if (code >= ODD) return odd[(code - ODD) % odd.length];
    if (!isFloat(dtype) || (code < WHOLES && first <= last))
      return nthSimplest(code % Math.max(last - first + 1, 1), first, last);
    const step = Math.max(code - WHOLES, 0);
    if (bounded) return low + ((high - low) * (step + 1)) / (FRACTIONS + 1);
    const fraction = ((step % 2 === 0 ? 1 : -1) * (1 + (step >> 1))) / 250;
    return isShortFloat(dtype) ? Math.round(fraction * 32) / 32 : fraction;
  };
  if (dtype === 'bool') return (code) => valueOf(code) !== 0;
  if (dtype === 'int64') return (code) => BigInt(valueOf(code));
  return dtype === 'float32' ? (code): number => Math.fround(valueOf(code) as number) : valueOf;
}

/** The distribution of one tensor's elements. Faults hide behind ties, a common sign, or one odd value on one shard. */
function moodOf(random: Random, count: number): (position: number) => number {
  const whole = (): number => upTo(random, WHOLES - 1);
  const fraction = (): number => WHOLES + upTo(random, FRACTIONS - 1);
  const odd = (): number => ODD + upTo(random, 39);
  const [outlier, same] = [upTo(random, count - 1), odd()];
  const moods: ((position: number) => number)[] = [
    whole,
    whole,
    fraction,
    fraction,
    (): number => upTo(random, 2),
    (): number => 2 + 2 * upTo(random, 11),
    (): number => WHOLES + 2 * upTo(random, FRACTIONS / 2 - 1),
    (position): number => (position === outlier ? odd() : whole()),
    (): number => (random() < 0.3 ? odd() : random() < 0.5 ? whole() : fraction()),
    (): number => (random() < 0.6 ? same : whole()),
  ];
  return moods[upTo(random, moods.length - 1)];
}

export function drawValues(
  chooser: Chooser,
  count: number,
  dtype: DType,
  options: TensorOptions,
  temper: Temper,
): Scalar[] {
  const decoded = decoder(dtype, options, temper);
  const mood = chooser.random && moodOf(chooser.random, count);
  const values: Scalar[] = [];
  const invent = (): number => mood!(values.length);
  while (values.length < count) values.push(decoded(chooser.choose(ODD + 39, invent)));
  return values;
}
