/** Follows the dim of a batch's rows through a call. */
import type { OpCall } from '../../core/policies.js';
import type { Tensor } from '../../core/tensor.js';
import { contiguousStrides } from '../../layout/geometry.js';
import { range, wrapDims } from '../../layout/shape.js';

/** A tensor has its rows along some dim, or along one that is not known. One row may leave no dim at all. */
export type RowDim = number | 'unknown';

/** Their results have a length that the data decides. */
const SELECTING = ['maskedSelect', 'nonzero', 'unique'];

/** The dims that a call reduces, if it is a reduction. */
function reducedDims({ entry, operands, attrs }: OpCall): readonly number[] | undefined {
  if (!entry.header.attrs?.keepdim) return undefined;
  return wrapDims(entry.parse(attrs).dim as number | number[] | undefined, operands[0]!.ndim);
}

export function reducesRows(call: OpCall, dim: RowDim): boolean {
  const dims = reducedDims(call);
  return dims !== undefined && (dim === 'unknown' ? dims.length === call.operands[0]!.ndim : dims.includes(dim));
}

function afterView(input: Tensor, dim: number, output: Tensor): RowDim | undefined {
  const [length, { shape }] = [input.shape[dim], output];
  if (length === 1) {
    const ones = range(shape.length).filter((d) => shape[d] === 1);
    if (dim === 0 && shape.length > 0 && (shape[0] === 1 || ones.length === 0)) return 0;
    return ones.length === 1 ? ones[0] : 'unknown';
  }
  const [from, to] = [input, output].map((each) =>
    output.sharesStorage(input) ? each.geometry.strides : contiguousStrides(each.shape),
  );
  const span = from[dim] * length;
  if (span === 0) return 'unknown';
  const found = range(shape.length).filter((d) => shape[d] > 1 && to[d] < span && to[d] * shape[d] >= span);
  return found.find((d) => to[d] * shape[d] === span) ?? found[0];
}

/** Where the rows of an input lie in an output, or undefined if the call mixes them or takes some away. */
export function rowDimAfter(call: OpCall, input: Tensor, dim: RowDim, output: Tensor): RowDim | undefined {
  const { entry, operands, attrs } = call;
  if (SELECTING.includes(entry.name)) return undefined;
  if (dim === 'unknown') return output.ndim > 0 || input.numel() === 1 ? dim : undefined;
  if (entry.primitive!.view) return afterView(input, dim, output);
  const reduced = reducedDims(call);
  if (reduced) return output.ndim === input.ndim ? dim : dim - reduced.filter((d) => d < dim).length;
  const along = entry.header.attrs?.dim && entry.parse(attrs).dim;
  const isAlongRows = typeof along === 'number' && (along + output.ndim) % output.ndim === dim;
  if (isAlongRows && input === operands[0] && output.ndim === input.ndim) return entry.name === 'cat' ? dim : undefined;
  const broadcasts = operands.some((operand) => operand?.ndim === output.ndim);
  const candidates = [...(broadcasts ? [dim + output.ndim - input.ndim] : []), dim, ...range(output.ndim)];
  return candidates.find((d) => output.shape[d] === input.shape[dim]);
}
