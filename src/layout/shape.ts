import { ShardwiseError, show } from '../errors.js';
import { MAX_DIMS, MAX_ELEMENTS } from '../limits.js';

/** A length per dim. */
export type Shape = readonly number[];

/** The number of elements. */
export function sizeOf(shape: Shape): number {
  let size = 1;
  for (let d = 0; d < shape.length; d++) size *= shape[d];
  return size;
}

/** Whether two lists have the same items in the same order. */
export function sameItems<T>(a: readonly T[], b: readonly T[]): boolean {
  if (a === b) return true;
  if (a.length !== b.length) return false;
  for (let i = 0; i < a.length; i++) if (a[i] !== b[i]) return false;
  return true;
}

/** 0, 1, ..., count - 1. */
export function range(count: number): number[] {
  const items: number[] = [];
  for (let i = 0; i < count; i++) items.push(i);
  return items;
}

/** Refuses anything but a shape that a tensor can have. */
export function checkShape(shape: unknown): Shape {
  let extent = 1;
  for (const length of Array.isArray(shape) ? (shape as number[]) : [NaN]) {
    if (!Number.isInteger(length) || length < 0) {
      throw new ShardwiseError('SHAPE', `shape is ${show(shape)}. Pass a list of whole lengths, each 0 or more.`);
    }
    extent *= length || 1;
  }
  const { length: ndim } = shape as Shape;
  if (ndim > MAX_DIMS) {
    throw new ShardwiseError('TOO_LARGE', `the shape has ${ndim} dims. A tensor has at most ${MAX_DIMS}.`);
  }
  if (extent > MAX_ELEMENTS) {
    throw new ShardwiseError(
      'TOO_LARGE',
      `the lengths in shape ${show(shape)} multiply to 2^53 or more. Use a smaller shape.`,
    );
  }
  return shape as Shape;
}

/** A dim counted from the front. As in PyTorch, a 0-d tensor answers to 0 and -1. */
export function wrapDim(dim: number, ndim: number, name: string = 'dim'): number {
  if (!Number.isInteger(ndim))
    throw new ShardwiseError('INVALID_ARGUMENT', `ndim is ${show(ndim)}. Pass a number of dims.`);
  const count = Math.max(ndim, 1);
  if (Number.isInteger(dim) && dim >= -count && dim < count) return dim < 0 ? dim + count : dim + 0;
  throw new ShardwiseError(
    'OUT_OF_RANGE',
    `${name} is ${show(dim)}, which is out of range. Use ${-count} to ${count - 1}.`,
  );
}

/** Distinct dims in ascending order; none given means all. */
export function wrapDims(
  dims: number | readonly number[] | null | undefined,
  ndim: number,
  name: string = 'dim',
): number[] {
  const given = typeof dims === 'number' ? [dims] : (dims ?? []);
  if (given.length === 0) return range(ndim);
  const wrapped = given.map((dim) => wrapDim(dim, ndim, name));
  if (ndim > 0 && wrapped.every((dim, i) => i === 0 || dim > wrapped[i - 1])) return wrapped;
  if (new Set(wrapped).size !== wrapped.length) {
    throw new ShardwiseError('INVALID_ARGUMENT', `${name} is ${show(given)}, which repeats a dim. Name each once.`);
  }
  return ndim === 0 ? [] : wrapped.sort((a, b) => a - b);
}

/** The shape that all of these broadcast to, or an error. */
export function broadcastShapes(...shapes: Shape[]): Shape {
  const ndim = shapes.reduce((most, shape) => Math.max(most, shape.length), 0);
  const result = range(ndim).map(() => 1);
  for (const shape of shapes) {
    shape.forEach((length, own) => {
      const d = own + ndim - shape.length;
      if (result[d] === 1) result[d] = length;
      else if (length !== 1 && length !== result[d]) {
        throw new ShardwiseError(
          'SHAPE',
          `shapes ${shapes.map(show).join(' and ')} do not broadcast: dim ${d} has lengths ${result[d]} and ${length}. ` +
            'Make them equal, or one of them 1.',
        );
      }
    });
  }
  return result;
}

/** The index of the element at a row-major position. */
export function unravel(position: number, shape: Shape): number[] {
  const index = shape.map(() => 0);
  for (let d = shape.length - 1, rest = position; d >= 0 && rest > 0; d--) {
    index[d] = rest % shape[d];
    rest = (rest - index[d]) / shape[d];
  }
  return index;
}

/** The row-major position of the element at an index. */
export function ravel(index: readonly number[], shape: Shape): number {
  return index.reduce((position, at, d) => position * shape[d] + at, 0);
}
