import { sizeOf, type Shape } from './shape.js';

/** Where the elements of a view lie in its storage, counted in elements. Strides are never negative. */
export interface Geometry {
  readonly shape: Shape;
  readonly strides: readonly number[];
  readonly offset: number;
}

/** The strides of row-major order. */
export function contiguousStrides(shape: Shape): number[] {
  const strides = shape.slice();
  for (let d = shape.length - 1, step = 1; d >= 0; d--) {
    strides[d] = step;
    step *= shape[d] || 1;
  }
  return strides;
}

export function isContiguous({ shape, strides }: Geometry): boolean {
  for (let d = shape.length - 1, step = 1; d >= 0; d--) {
    if (shape[d] !== 1 && strides[d] !== step) return sizeOf(shape) === 0;
    step *= shape[d];
  }
  return true;
}

export function narrowed({ shape, strides, offset }: Geometry, dim: number, start: number, length: number): Geometry {
  return { shape: shape.with(dim, length), strides, offset: offset + start * strides[dim] };
}

/** The view of one index of a dim, without that dim. */
export function selected({ shape, strides, offset }: Geometry, dim: number, index: number): Geometry {
  return { shape: shape.toSpliced(dim, 1), strides: strides.toSpliced(dim, 1), offset: offset + index * strides[dim] };
}

/** The view with its dims in another order. */
export function permuted({ shape, strides, offset }: Geometry, dims: readonly number[]): Geometry {
  return { shape: dims.map((dim) => shape[dim]), strides: dims.map((dim) => strides[dim]), offset };
}

/** The view broadcast to `shape`. */
export function expanded(view: Geometry, shape: Shape): Geometry {
  const added = shape.length - view.shape.length;
  const strides = shape.map((length, d) =>
    d >= added && view.shape[d - added] === length ? view.strides[d - added] : 0,
  );
  return { shape, strides, offset: view.offset };
}

/** The same elements in another shape, or undefined if no strides can express that. */
export function reshaped(view: Geometry, shape: Shape): Geometry | undefined {
  const strides = contiguousStrides(shape);
  if (isContiguous(view)) return { shape, strides, offset: view.offset };

  // From the back, each run of evenly spaced elements must be used up by whole dims of the new shape.
  let [source, step, left] = [view.shape.length - 1, 1, 1];
  for (let d = shape.length - 1; d >= 0; d--) {
    while (left % shape[d] !== 0) {
      while (view.shape[source] === 1) source--;
      if (left === 1) step = view.strides[source];
      else if (view.strides[source] !== step * left) return undefined;
      left *= view.shape[source--];
    }
    strides[d] = step;
    step *= shape[d];
    left /= shape[d];
  }
  return { shape, strides, offset: view.offset };
}

/** `dense` if the view fills a range of storage exactly once, `overlapping` if two elements may share a place. */
export function packing({ shape, strides }: Geometry): 'dense' | 'gaps' | 'overlapping' {
  if (sizeOf(shape) === 0) return 'dense';
  const dims = [...shape.keys()].filter((d) => shape[d] > 1).sort((a, b) => strides[a] - strides[b]);
  let extent = 1;
  for (const d of dims) {
    if (strides[d] < extent) return 'overlapping';
    extent += (shape[d] - 1) * strides[d];
  }
  return extent === sizeOf(shape) ? 'dense' : 'gaps';
}
