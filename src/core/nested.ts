/** Between tensors' values and JavaScript's arrays. */
import type { LocalArray } from '../device/array.js';
import type { Device } from '../device/device.js';
import {
  checkDType,
  holds,
  integerRange,
  isInteger,
  VALUE_ARRAYS,
  type DType,
  type Scalar,
  type Values,
} from '../dtype.js';
import { ShardwiseError, show } from '../errors.js';
import { checkShape, sizeOf, unravel, type Shape } from '../layout/shape.js';
import { MAX_DIMS, MAX_NESTED_ELEMENTS, MAX_NESTED_ITEMS } from '../limits.js';
import { fromValues, TYPED_DTYPES } from '../local/create.js';

/** A scalar, or arrays of them nested to one depth. */
export type Nested = Scalar | Nested[];

/** What a tensor can be made from. */
export type TensorData = Scalar | ArrayLike<number> | ArrayLike<bigint> | readonly TensorData[];

function isList(data: unknown): data is ArrayLike<unknown> {
  return Array.isArray(data) || (ArrayBuffer.isView(data) && !(data instanceof DataView));
}

function isScalar(value: unknown): value is Scalar {
  return typeof value === 'number' || typeof value === 'bigint' || typeof value === 'boolean';
}

function place(position: number, shape: Shape): string {
  return `data${unravel(position, shape)
    .map((index) => `[${index}]`)
    .join('')}`;
}

function flatten(data: unknown): { values: ArrayLike<Scalar>; shape: number[] } {
  if (ArrayBuffer.isView(data) && isList(data)) return { values: data as ArrayLike<Scalar>, shape: [data.length] };
  const shape: number[] = [];
  for (let level = data; isList(level) && shape.length <= MAX_DIMS; level = level[0]) shape.push(level.length);
  if (sizeOf(checkShape(shape)) > MAX_NESTED_ELEMENTS) {
    throw new ShardwiseError(
      'TOO_LARGE',
      `data has shape ${show(shape)}, which is over 2^26 elements. Pass a typed array and a shape.`,
    );
  }
  const values: Scalar[] = [];
  const path: number[] = [];
  const visit = (item: unknown): void => {
    const depth = path.length;
    if (depth === shape.length && isScalar(item)) return void values.push(item);
    if (!isList(item) || item.length !== shape[depth]) {
      const wanted =
        depth === shape.length ? 'a number, bigint or boolean' : `a list of ${shape[depth]}, like its neighbours`;
      throw new ShardwiseError(
        'INVALID_ARGUMENT',
        `data${path.map((index) => `[${index}]`).join('')} is ${show(item)}. Make it ${wanted}.`,
      );
    }
    for (path.push(0); path[depth] < item.length; path[depth]++) visit(item[path[depth]]);
    path.pop();
  };
  visit(data);
  return { values, shape };
}

function naturalDType(values: ArrayLike<Scalar>): DType {
  // By name, since Node 20 has no Float16Array, and another realm has classes of its own.
  const kind: unknown = Reflect.get(values, Symbol.toStringTag);
  const typed = kind === 'Float16Array' ? 'float16' : TYPED_DTYPES.find((dtype) => VALUE_ARRAYS[dtype].name === kind);
  if (typed) return typed;
  if (values.length === 0) return 'float32';
  if (ArrayBuffer.isView(values)) return 'int64';
  const all = (type: string): boolean => (values as Scalar[]).every((value) => typeof value === type);
  return all('boolean')
    ? 'bool'
    : (values as Scalar[]).some((value) => typeof value === 'bigint')
      ? 'int64'
      : 'float32';
}

/** A local array from a user's data. Values that an integer dtype cannot hold are refused, not wrapped. */
export function parseData(
  device: Device,
  data: unknown,
  given: { dtype?: unknown; shape?: unknown },
  make: typeof fromValues = fromValues,
): LocalArray {
  const { values, shape } = flatten(data);
  const dtype = given.dtype === undefined ? naturalDType(values) : checkDType(given.dtype);
  if (isInteger(dtype) && !(values instanceof VALUE_ARRAYS[dtype])) {
    const [least, most] = integerRange(dtype).map(Number);
    for (let i = 0; i < values.length; i++) {
      const value = values[i];
      if (
        (Number.isSafeInteger(value) && (value as number) >= least && (value as number) <= most) ||
        holds(dtype, value)
      )
        continue;
      throw new ShardwiseError(
        'DTYPE',
        `${place(i, shape)} is ${show(value)}, which ${dtype} cannot hold. Choose another dtype, or round it first.`,
      );
    }
  }
  return make(device, values, given.shape === undefined ? shape : [...checkShape(given.shape)], dtype);
}

export function checkNestable(shape: Shape): void {
  const items = shape.reduce((sum, _, d) => sum + sizeOf(shape.slice(0, d + 1)), 0);
  if (items <= MAX_NESTED_ITEMS) return;
  throw new ShardwiseError(
    'TOO_LARGE',
    `shape ${show(shape)} makes over 2^25 arrays and elements. Use data() for a typed array.`,
  );
}

export function nest(values: Values, shape: Shape, dtype: DType): Nested {
  let next = 0;
  const build = (depth: number): Nested => {
    if (depth < shape.length) return Array.from({ length: shape[depth] }, () => build(depth + 1));
    return dtype === 'bool' ? values[next++] !== 0 : values[next++];
  };
  return build(0);
}
