/** Plain tensors for references: slow, obvious, and sharing no code with the library. */
import type { DType, SampleTensor, Scalar } from '../../src/index.js';

export type Plain = SampleTensor;

export const sizeOf = (shape: readonly number[]) => shape.reduce((a, b) => a * b, 1);
export const isFloat = (dtype: DType) => dtype.includes('float');
export const isTensor = (input: unknown): input is Plain => typeof input === 'object' && input !== null;

/** A dim counted from the front. */
export const wrap = (dim: number, ndim: number) => (dim < 0 ? dim + Math.max(ndim, 1) : dim);

/** Every index of a shape, in row-major order. */
export function indices(shape: readonly number[]): number[][] {
  return shape.reduce<number[][]>(
    (heads, length) => heads.flatMap((head) => Array.from({ length }, (_, i) => [...head, i])),
    [[]],
  );
}

/** The row-major position of an index. An index with more dims, or beyond a dim of length 1, is broadcast. */
export function positionOf(shape: readonly number[], index: readonly number[]): number {
  const own = index.slice(index.length - shape.length);
  return shape.reduce((position, length, d) => position * length + (length === 1 ? 0 : own[d]), 0);
}

/** The element at an index, with broadcasting; a plain scalar is everywhere. */
export function at(input: Plain | Scalar, index: readonly number[]): Scalar {
  return isTensor(input) ? input.values[positionOf(input.shape, index)] : input;
}

/** A tensor from a function of the index. The checker casts the values to the dtype. */
export function build(shape: readonly number[], dtype: DType, valueAt: (index: number[]) => Scalar): Plain {
  return { shape, dtype, values: indices(shape).map((index) => valueAt(index)) };
}

export function broadcast(...inputs: (Plain | Scalar | null)[]): number[] {
  const shapes = inputs.filter(isTensor).map(({ shape }) => shape);
  const ndim = Math.max(0, ...shapes.map((shape) => shape.length));
  return Array.from(
    { length: ndim },
    (_, d) => shapes.map((shape) => shape.at(d - ndim) ?? 1).find((n) => n !== 1) ?? 1,
  );
}

/** Rounds to the nearest float with this many significant bits and these exponents, ties to even. */
function rounded(x: number, bits: number, least: number, most: number): number {
  if (x === 0 || !Number.isFinite(x)) return x;
  const step = 2 ** (Math.max(Math.floor(Math.log2(Math.abs(x))), least) - bits + 1);
  const steps = Math.abs(x) / step;
  const nearest = (steps % 1 === 0.5 ? 2 * Math.round(steps / 2) : Math.round(steps)) * step;
  return Math.sign(x) * (nearest >= 2 ** (most + 1) ? Infinity : nearest);
}

/** A value as a dtype holds it. Integers wrap. */
export function cast(value: Scalar, dtype: DType): Scalar {
  if (dtype === 'bool') return Number(value) !== 0;
  if (dtype === 'float64') return Number(value);
  if (dtype === 'float32') return Math.fround(Number(value));
  if (dtype === 'float16') return rounded(Math.fround(Number(value)), 11, -14, 15);
  if (dtype === 'bfloat16') return rounded(Math.fround(Number(value)), 8, -126, 127);
  const whole =
    typeof value !== 'number' ? BigInt(value) : Math.abs(value) < 2 ** 63 ? BigInt(Math.trunc(value)) : -(2n ** 63n);
  if (dtype === 'int64') return BigInt.asIntN(64, whole);
  return Number(dtype === 'uint8' ? BigInt.asUintN(8, whole) : BigInt.asIntN(Number(dtype.slice(3)), whole));
}

const ORDER = ['bool', 'uint8', 'int8', 'int16', 'int32', 'int64', 'float16', 'bfloat16', 'float32', 'float64'];
const kind = (dtype: DType) => (dtype === 'bool' ? 0 : isFloat(dtype) ? 2 : 1);

function join(a: DType, b: DType): DType {
  const pair = [a, b].sort().join();
  if (pair === 'int8,uint8') return 'int16';
  if (pair === 'bfloat16,float16') return 'float32';
  return ORDER.indexOf(a) > ORDER.indexOf(b) ? a : b;
}

/** PyTorch's result dtype: tensors with dims, then 0-d tensors, then scalars, where a later group wins only by kind. */
export function promoted(...inputs: (Plain | Scalar | null)[]): DType {
  const tensors = inputs.filter(isTensor);
  const groups: DType[][] = [
    tensors.filter(({ shape }) => shape.length > 0).map(({ dtype }) => dtype),
    tensors.filter(({ shape }) => shape.length === 0).map(({ dtype }) => dtype),
    inputs
      .filter((input) => typeof input !== 'object')
      .map((x) =>
        typeof x === 'boolean'
          ? 'bool'
          : typeof x === 'bigint' || (Number.isInteger(x) && Math.abs(x) < 2 ** 63)
            ? 'int64'
            : 'float32',
      ),
  ];
  return groups
    .filter((group) => group.length > 0)
    .map((group) => group.reduce(join))
    .reduce((best, dtype) => (kind(dtype) > kind(best) ? dtype : best));
}
