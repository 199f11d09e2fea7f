// Generated from the ops in src/plugins by `npm run generate`.
import type { RandomGenerator } from './core/random.js';
import type { Tensor } from './core/tensor.js';
import type { DType, Scalar } from './dtype.js';
import type { Layout } from './layout/layout.js';

declare module './core/runtime.js' {
  interface Runtime {
    /** The elementwise sum. */
    add(input: Tensor | Scalar, other: Tensor | Scalar): Tensor;
    add(input: Tensor | Scalar, other: Tensor | Scalar, options: { layout?: Layout }): Tensor;
    /** The numbers from `start` up to, but without, `end`, in steps. */
    arange(end: number | bigint): Tensor;
    arange(options: { end: number | bigint; dtype?: DType; layout?: Layout }): Tensor;
    arange(end: number | bigint, options: { dtype?: DType; layout?: Layout }): Tensor;
    arange(start: number | bigint, end: number | bigint, step?: number | bigint): Tensor;
    arange(options: {
      start?: number | bigint;
      end: number | bigint;
      step?: number | bigint;
      dtype?: DType;
      layout?: Layout;
    }): Tensor;
    arange(
      start: number | bigint | undefined,
      options: { end: number | bigint; step?: number | bigint; dtype?: DType; layout?: Layout },
    ): Tensor;
    arange(
      start: number | bigint | undefined,
      end: number | bigint,
      options: { step?: number | bigint; dtype?: DType; layout?: Layout },
    ): Tensor;
    arange(
      start: number | bigint | undefined,
      end: number | bigint,
      step: number | bigint | undefined,
      options: { dtype?: DType; layout?: Layout },
    ): Tensor;
    /** Joins the dims from `startDim` to `endDim` into one. */
    flatten(input: Tensor | Scalar, startDim?: number, endDim?: number): Tensor;
    flatten(input: Tensor | Scalar, options: { startDim?: number; endDim?: number; layout?: Layout }): Tensor;
    flatten(
      input: Tensor | Scalar,
      startDim: number | undefined,
      options: { endDim?: number; layout?: Layout },
    ): Tensor;
    flatten(
      input: Tensor | Scalar,
      startDim: number | undefined,
      endDim: number | undefined,
      options: { layout?: Layout },
    ): Tensor;
    /** The greatest element. NaN wins. */
    max(input: Tensor | Scalar): Tensor;
    max(input: Tensor | Scalar, options: { layout?: Layout }): Tensor;
    /** The least element. NaN wins. */
    min(input: Tensor | Scalar): Tensor;
    min(input: Tensor | Scalar, options: { layout?: Layout }): Tensor;
    /** The elementwise product. */
    mul(input: Tensor | Scalar, other: Tensor | Scalar): Tensor;
    mul(input: Tensor | Scalar, other: Tensor | Scalar, options: { layout?: Layout }): Tensor;
    /** Adds a dim of classes at `axis`, with `onValue` at each index and `offValue` elsewhere. */
    oneHot(indices: Tensor | Scalar, numClasses?: number): Tensor;
    oneHot(
      indices: Tensor | Scalar,
      options: {
        numClasses?: number;
        onValue?: Tensor | Scalar | null;
        offValue?: Tensor | Scalar | null;
        axis?: number;
        dtype?: DType;
        layout?: Layout;
      },
    ): Tensor;
    oneHot(
      indices: Tensor | Scalar,
      numClasses: number | undefined,
      options: {
        onValue?: Tensor | Scalar | null;
        offValue?: Tensor | Scalar | null;
        axis?: number;
        dtype?: DType;
        layout?: Layout;
      },
    ): Tensor;
    /** A random permutation of 0 to `n` - 1. Each rank computes only its own part. */
    randperm(n: number): Tensor;
    randperm(options: { n: number; dtype?: DType; generator?: RandomGenerator; layout?: Layout }): Tensor;
    randperm(n: number, options: { dtype?: DType; generator?: RandomGenerator; layout?: Layout }): Tensor;
    /** The same elements in another shape, of which one length may be -1. A view where the strides allow. */
    reshape(input: Tensor | Scalar, shape: readonly number[]): Tensor;
    reshape(input: Tensor | Scalar, ...shape: number[]): Tensor;
    reshape(input: Tensor | Scalar, options: { shape: readonly number[]; layout?: Layout }): Tensor;
    reshape(input: Tensor | Scalar, shape: readonly number[], options: { layout?: Layout }): Tensor;
    /** Gives the tensor itself another shape, as `reshape` would. Its other views keep theirs. */
    reshape_(input: Tensor | Scalar, shape: readonly number[]): Tensor;
    reshape_(input: Tensor | Scalar, ...shape: number[]): Tensor;
    reshape_(input: Tensor | Scalar, options: { shape: readonly number[] }): Tensor;
    /** Removes dims of length 1: all of them, or those among `dim`. */
    squeeze(input: Tensor | Scalar, dim?: number | readonly number[]): Tensor;
    squeeze(input: Tensor | Scalar, options: { dim?: number | readonly number[]; layout?: Layout }): Tensor;
    squeeze(input: Tensor | Scalar, dim: number | readonly number[] | undefined, options: { layout?: Layout }): Tensor;
    /** The sum over some dims, or over all. Over a sharded dim it stays pending until it is needed. */
    sum(input: Tensor | Scalar, dim?: number | readonly number[] | null, keepdim?: boolean): Tensor;
    sum(
      input: Tensor | Scalar,
      options: { dim?: number | readonly number[] | null; keepdim?: boolean; dtype?: DType; layout?: Layout },
    ): Tensor;
    sum(
      input: Tensor | Scalar,
      dim: number | readonly number[] | null | undefined,
      options: { keepdim?: boolean; dtype?: DType; layout?: Layout },
    ): Tensor;
    sum(
      input: Tensor | Scalar,
      dim: number | readonly number[] | null | undefined,
      keepdim: boolean | undefined,
      options: { dtype?: DType; layout?: Layout },
    ): Tensor;
    /** Splits one dim into several, of which one length may be -1. */
    unflatten(input: Tensor | Scalar, dim: number, sizes: readonly number[]): Tensor;
    unflatten(input: Tensor | Scalar, options: { dim: number; sizes: readonly number[]; layout?: Layout }): Tensor;
    unflatten(input: Tensor | Scalar, dim: number, options: { sizes: readonly number[]; layout?: Layout }): Tensor;
    unflatten(input: Tensor | Scalar, dim: number, sizes: readonly number[], options: { layout?: Layout }): Tensor;
    /** Inserts a dim of length 1. */
    unsqueeze(input: Tensor | Scalar, dim: number): Tensor;
    unsqueeze(input: Tensor | Scalar, options: { dim: number; layout?: Layout }): Tensor;
    unsqueeze(input: Tensor | Scalar, dim: number, options: { layout?: Layout }): Tensor;
  }
}

declare module './core/tensor.js' {
  interface Tensor {
    /** The elementwise sum. */
    add(other: Tensor | Scalar): Tensor;
    add(other: Tensor | Scalar, options: { layout?: Layout }): Tensor;
    /** Joins the dims from `startDim` to `endDim` into one. */
    flatten(startDim?: number, endDim?: number): Tensor;
    flatten(options: { startDim?: number; endDim?: number; layout?: Layout }): Tensor;
    flatten(startDim: number | undefined, options: { endDim?: number; layout?: Layout }): Tensor;
    flatten(startDim: number | undefined, endDim: number | undefined, options: { layout?: Layout }): Tensor;
    /** The greatest element. NaN wins. */
    max(): Tensor;
    max(options: { layout?: Layout }): Tensor;
    /** The least element. NaN wins. */
    min(): Tensor;
    min(options: { layout?: Layout }): Tensor;
    /** The elementwise product. */
    mul(other: Tensor | Scalar): Tensor;
    mul(other: Tensor | Scalar, options: { layout?: Layout }): Tensor;
    /** Adds a dim of classes at `axis`, with `onValue` at each index and `offValue` elsewhere. */
    oneHot(numClasses?: number): Tensor;
    oneHot(options: {
      numClasses?: number;
      onValue?: Tensor | Scalar | null;
      offValue?: Tensor | Scalar | null;
      axis?: number;
      dtype?: DType;
      layout?: Layout;
    }): Tensor;
    oneHot(
      numClasses: number | undefined,
      options: {
        onValue?: Tensor | Scalar | null;
        offValue?: Tensor | Scalar | null;
        axis?: number;
        dtype?: DType;
        layout?: Layout;
      },
    ): Tensor;
    /** The same elements in another shape, of which one length may be -1. A view where the strides allow. */
    reshape(shape: readonly number[]): Tensor;
    reshape(...shape: number[]): Tensor;
    reshape(options: { shape: readonly number[]; layout?: Layout }): Tensor;
    reshape(shape: readonly number[], options: { layout?: Layout }): Tensor;
    /** Gives the tensor itself another shape, as `reshape` would. Its other views keep theirs. */
    reshape_(shape: readonly number[]): Tensor;
    reshape_(...shape: number[]): Tensor;
    reshape_(options: { shape: readonly number[] }): Tensor;
    /** Removes dims of length 1: all of them, or those among `dim`. */
    squeeze(dim?: number | readonly number[]): Tensor;
    squeeze(options: { dim?: number | readonly number[]; layout?: Layout }): Tensor;
    squeeze(dim: number | readonly number[] | undefined, options: { layout?: Layout }): Tensor;
    /** The sum over some dims, or over all. Over a sharded dim it stays pending until it is needed. */
    sum(dim?: number | readonly number[] | null, keepdim?: boolean): Tensor;
    sum(options: {
      dim?: number | readonly number[] | null;
      keepdim?: boolean;
      dtype?: DType;
      layout?: Layout;
    }): Tensor;
    sum(
      dim: number | readonly number[] | null | undefined,
      options: { keepdim?: boolean; dtype?: DType; layout?: Layout },
    ): Tensor;
    sum(
      dim: number | readonly number[] | null | undefined,
      keepdim: boolean | undefined,
      options: { dtype?: DType; layout?: Layout },
    ): Tensor;
    /** Splits one dim into several, of which one length may be -1. */
    unflatten(dim: number, sizes: readonly number[]): Tensor;
    unflatten(options: { dim: number; sizes: readonly number[]; layout?: Layout }): Tensor;
    unflatten(dim: number, options: { sizes: readonly number[]; layout?: Layout }): Tensor;
    unflatten(dim: number, sizes: readonly number[], options: { layout?: Layout }): Tensor;
    /** Inserts a dim of length 1. */
    unsqueeze(dim: number): Tensor;
    unsqueeze(options: { dim: number; layout?: Layout }): Tensor;
    unsqueeze(dim: number, options: { layout?: Layout }): Tensor;
  }
}
