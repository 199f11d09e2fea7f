/** Evenly spaced indices of one dim: which they are, which ranks hold them, and where they lie on a rank. */
import {
  ShardwiseError,
  wrapDim,
  type Dim,
  type Geometry,
  type LocalArray,
  type Placement,
  type Shape,
  type Spec,
} from '../../kit.js';

/** The indices `start + i * step` of `dim`, for i below `length`. */
export interface Span {
  readonly dim: number;
  readonly start: number;
  readonly length: number;
  readonly step: number;
}

/** Python's bounds of a slice. */
export interface Bounds {
  readonly dim: number;
  readonly start?: number | null | undefined;
  readonly end?: number | null | undefined;
  readonly step: number;
}

/** A dim counted from the front, for an op that a 0-d tensor cannot take. */
export function existingDim(dim: number, ndim: number, name: string = 'dim'): number {
  if (ndim > 0) return wrapDim(dim, ndim, name);
  throw new ShardwiseError('SHAPE', 'input is 0-d, so it has no dim to index. Pass a tensor with at least one dim.');
}

function clamped(index: number, length: number): number {
  return index < 0 ? Math.max(index + length, 0) : Math.min(index, length);
}

/** As in Python, negative bounds count from the end, and bounds beyond the ends are clamped. */
export function spanOf(shape: Shape, { dim, start, end, step }: Bounds): Span {
  const d = existingDim(dim, shape.length);
  const first = clamped(start ?? 0, shape[d]);
  const length = Math.max(Math.ceil((clamped(end ?? shape[d], shape[d]) - first) / step), 0);
  // A step that is never taken could be large enough to make a stride inexact.
  return { dim: d, start: first, length, step: length > 1 ? step : 1 };
}

/** The dim that leaves each index of a span on the rank that holds it. */
export function spannedDim({ axes, cuts }: Dim, { start, length, step }: Omit<Span, 'dim'>): Dim {
  const before = (cut: number): number => (cut <= start ? 0 : Math.min(Math.ceil((cut - start) / step), length));
  return { axes, cuts: cuts.map((cut, i) => (i === cuts.length - 1 ? length : before(cut))) };
}

export function spannedSpec(whole: Spec, span: Span): Spec {
  return whole.with({ dims: whole.dims.with(span.dim, spannedDim(whole.dims[span.dim], span)) });
}

/** The view of `shape` that starts at index `start` of a dim and takes every `step`th. */
export function spannedGeometry(whole: Geometry, shape: Shape, dim: number, start: number, step: number): Geometry {
  const stride = whole.strides[dim];
  const strides = step === 1 ? whole.strides : whole.strides.with(dim, stride * step);
  return { shape, strides, offset: whole.offset + start * stride };
}

/** The view of a span in a shard. `whole` places the shard, and `part` places the same rank under {@link spannedSpec}. */
export function spannedShard(
  shard: LocalArray,
  { dim, start, step }: Span,
  whole: Placement,
  part: Placement,
): LocalArray {
  const first = part.shape[dim] === 0 ? 0 : start + part.offset[dim] * step - whole.offset[dim];
  return shard.view(spannedGeometry(shard, part.shape, dim, first, step));
}
