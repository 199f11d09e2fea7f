/** How an op describes its valid inputs, without depending on the checker that uses them. */
import type { DType, Scalar } from '../dtype.js';
import type { Shape } from '../layout/shape.js';

/** A family of dtypes: `number` is all but bool. */
export type DTypeKind = 'all' | 'number' | 'integer' | 'float';

export interface ShapeOptions {
  /** 0 by default. */
  readonly minDims?: number;
  /** 3 by default. */
  readonly maxDims?: number;
  /** 0 by default. */
  readonly minLength?: number;
  /** 6 by default. */
  readonly maxLength?: number;
}

export interface TensorOptions {
  /** A shape, or limits to draw one within. */
  readonly shape?: Shape | ShapeOptions;
  /** A dtype, or a family to draw one from; all by default. */
  readonly dtype?: DType | DTypeKind;
  /** Inclusive bounds. With either, the values are finite. */
  readonly min?: number;
  readonly max?: number;
  /** No NaN and no infinities. */
  readonly finite?: boolean;
}

/** A standalone input. To constrain the values further, replace them: `{ ...x, values: x.values.toSorted(order) }`. */
export interface SampleTensor {
  readonly shape: Shape;
  readonly dtype: DType;
  /** In row-major order. */
  readonly values: readonly Scalar[];
}

/** The arguments of one call. */
export interface Sample {
  readonly inputs: readonly (SampleTensor | Scalar | null)[];
  readonly attrs?: Readonly<Record<string, unknown>>;
}

/** Random choices that shrink: towards zero, false, the first item and the smallest shape. Use no other randomness. */
export interface Draw {
  /** From `min` to `max`, inclusive. */
  int(min: number, max: number): number;
  bool(): boolean;
  pick<const T>(items: readonly T[]): T;
  shape(options?: ShapeOptions): number[];
  /** A shape that broadcasts to `shape`. */
  broadcastable(shape: Shape): number[];
  /** A dim of a tensor with `ndim` dims, counted from either end. */
  dim(ndim: number): number;
  dtype(kind?: DTypeKind): DType;
  tensor(options?: TensorOptions): SampleTensor;
}
