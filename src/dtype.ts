import { ShardwiseError, show } from './errors.js';

/** All dtypes, in the order that the native kernels number them. */
export const DTYPES = [
  'bool',
  'uint8',
  'int8',
  'int16',
  'int32',
  'int64',
  'float16',
  'bfloat16',
  'float32',
  'float64',
] as const;

/** An element type. */
export type DType = (typeof DTYPES)[number];

/** One element: a bigint for int64, a boolean for bool, and otherwise a number. */
export type Scalar = number | bigint | boolean;

/** The typed array that carries each dtype's values to and from JavaScript. The 16-bit floats are widened. */
export const VALUE_ARRAYS = {
  bool: Uint8Array,
  uint8: Uint8Array,
  int8: Int8Array,
  int16: Int16Array,
  int32: Int32Array,
  int64: BigInt64Array,
  float16: Float32Array,
  bfloat16: Float32Array,
  float32: Float32Array,
  float64: Float64Array,
} as const;

/** The typed array for a dtype's values. */
export type Values<D extends DType = DType> = (typeof VALUE_ARRAYS)[D]['prototype'];

/** A dtype's position in DTYPES, which is its number in the native kernels. A switch is the fastest lookup. */
export function dtypeCode(dtype: DType): number {
  switch (dtype) {
    case 'float32':
      return 8;
    case 'int64':
      return 5;
    case 'float64':
      return 9;
    case 'bool':
      return 0;
    case 'uint8':
      return 1;
    case 'int8':
      return 2;
    case 'int16':
      return 3;
    case 'int32':
      return 4;
    case 'float16':
      return 6;
    case 'bfloat16':
      return 7;
  }
}

/** The bytes of one element. */
export function itemSize(dtype: DType): number {
  switch (dtype) {
    case 'float32':
    case 'int32':
      return 4;
    case 'int64':
    case 'float64':
      return 8;
    case 'int16':
    case 'float16':
    case 'bfloat16':
      return 2;
    default:
      return 1;
  }
}

/** Whether it is float16 or bfloat16. */
export function isShortFloat(dtype: DType): boolean {
  return dtype === 'float16' || dtype === 'bfloat16';
}

/** Whether it is one of the four floats. */
export function isFloat(dtype: DType): boolean {
  return dtype === 'float32' || dtype === 'float64' || isShortFloat(dtype);
}

/** Whether it is neither a float nor bool. */
export function isInteger(dtype: DType): boolean {
  return dtype !== 'bool' && !isFloat(dtype);
}

/** The dtype in which arithmetic is done: float32 for the 16-bit floats. */
export function widened(dtype: DType): DType {
  return isShortFloat(dtype) ? 'float32' : dtype;
}

/** Bool, then integers, then floats. A cast down this order loses more than precision. */
export function category(dtype: DType): number {
  return dtype === 'bool' ? 0 : isFloat(dtype) ? 2 : 1;
}

/** The least and greatest value of an integer dtype or bool. */
export function integerRange(dtype: DType): readonly [bigint, bigint] {
  if (dtype === 'bool') return [0n, 1n];
  if (dtype === 'uint8') return [0n, 255n];
  const half = 1n << BigInt(8 * itemSize(dtype) - 1);
  return [-half, half - 1n];
}

/** Whether `dtype` holds `value`: any value for floats, which round, and whole numbers in range otherwise. */
export function holds(dtype: DType, value: Scalar): boolean {
  if (isFloat(dtype) || typeof value === 'boolean') return true;
  const [least, most] = integerRange(dtype);
  return (typeof value === 'bigint' || Number.isInteger(value)) && value >= least && value <= most;
}

/** The smallest dtype that both convert to, as in PyTorch. */
export function promote(a: DType, b: DType): DType {
  if (a === b) return a;
  const [low, high] = DTYPES.indexOf(a) < DTYPES.indexOf(b) ? [a, b] : [b, a];
  if (low === 'uint8' && high === 'int8') return 'int16';
  return isShortFloat(low) && isShortFloat(high) ? 'float32' : high;
}

export function checkDType(value: unknown): DType {
  if (DTYPES.includes(value as DType)) return value as DType;
  throw new ShardwiseError('DTYPE', `dtype is ${show(value)}. Use one of ${DTYPES.join(', ')}.`);
}
