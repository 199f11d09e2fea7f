/** What the reductions share: their attributes, their refusals and their samples. */
import {
  attr,
  isFloat,
  range,
  ShardwiseError,
  show,
  wrapDims,
  type Draw,
  type DType,
  type LocalArray,
  type Sample,
  type SampleTensor,
  type Shape,
  type Site,
  type Spec,
} from '../../kit.js';

/** What every reduction is told. */
export interface Reducing {
  readonly dim?: number | readonly number[] | null | undefined;
  readonly keepdim?: boolean | undefined;
}

export const REDUCING = { dim: attr.dims.nullish(), keepdim: attr.bool.default(false) };

/** `shape` with `dims` at length 1. */
export function collapsed(shape: Shape, dims: readonly number[]): Shape {
  return shape.map((length, d) => (dims.includes(d) ? 1 : length));
}

/** How many elements each result is made from. */
export function countOf(shape: Shape, { dim }: Reducing): number {
  return wrapDims(dim, shape.length).reduce((count, d) => count * shape[d], 1);
}

/** The dtype of a sum or product: the one asked for, or else int64 for integers and bools. */
export function totalDType(input: Spec, dtype: DType | undefined): DType {
  return dtype ?? (isFloat(input.dtype) ? input.dtype : 'int64');
}

/** The dtype of an op that takes floats only, and that casts its input to `dtype` first if there is one. */
export function floatDType(input: Spec, dtype?: DType): DType {
  if (isFloat(dtype ?? input.dtype)) return dtype ?? input.dtype;
  throw new ShardwiseError(
    'DTYPE',
    dtype
      ? `dtype is ${dtype}. Pass a float dtype, such as float32.`
      : `input is ${input.dtype}. Cast it to a float dtype first, as in to('float32').`,
  );
}

/** The first input in the caller's `dtype`. The terms of a pending sum stay in the wider dtype that holds them. */
export function castFirst(input: LocalArray, dtype: DType | undefined, site: Site): LocalArray {
  return dtype === undefined || dtype === site.plan.inputs[0].dtype ? input : input.to(dtype);
}

/** For a reduction that has no result for no elements. */
export function requireElements({ shape }: Spec, attrs: Reducing): void {
  if (countOf(shape, attrs) > 0) return;
  throw new ShardwiseError(
    'SHAPE',
    `input has shape ${show(shape)}, so there is no element to reduce. Check for that first, or reduce only dims that are not empty.`,
  );
}

/** A call that reduces one, some or all dims of `input`. */
export function reductionSample(draw: Draw, input: SampleTensor, attrs: Sample['attrs'] = {}): Sample {
  const ndim = input.shape.length;
  const dim = draw.bool() ? draw.dim(ndim) : draw.bool() ? range(ndim).filter(() => draw.bool()) : undefined;
  return { inputs: [input], attrs: { dim, keepdim: draw.bool(), ...attrs } };
}

/** Floats, but now and then any dtype, which may be refused. */
export function mostlyFloats(draw: Draw): 'float' | 'all' {
  return draw.int(0, 9) < 9 ? 'float' : 'all';
}
