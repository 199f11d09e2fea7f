/** Follows the dim of a batch's rows through a call. */
import type { OpCall } from '../../core/policies.js';
import type { Tensor } from '../../core/tensor.js';
import { contiguousStrides } from '../../layout/geometry.js';
import { range, wrapDims } from '../../layout/shape.js';

/** A tensor has its rows along some dim, or along one that is not known. One row may leave no dim at all. */
export type RowDim = number | 'unknown';

/** Their results have a length that the data decides. */
const SELECTING = ['maskedSelect', 'nonzero', 'unique'];

const REORDERING = ['flip', 'rollDims', 'select', 'narrow', 'slice'];
/** They keep the order of the elements, so one row that comes first stays first. */
export const RESHAPING = ['view', 'reshape', 'unflatten'];
const LINEAR = ['add', 'sub', 'rsub', 'neg', 'cast', 'clone', 'copy', 'sum', 'mean', 'cat', 'stack', 'nanToNum'];

/** That of the op, without the mark of its form in place. */
export const nameOf = ({ entry }: OpCall): string => entry.name.replace(/_$/, '');
export const selects = ({ entry }: OpCall): boolean => SELECTING.includes(entry.name);
export const reduces = ({ entry }: OpCall): boolean => entry.header.attrs?.keepdim !== undefined;
export const numberOf = ({ locals }: Tensor): number => Number(locals[0].item());

/** The input that is a plain number by which a call scales, or -1. */
export function factorIn(call: OpCall): number {
  const i = call.operands.findIndex((operand) => operand?.spec.scalar);
  return i >= 0 && ['mul', 'div'].includes(nameOf(call)) ? i : -1;
}

/** Whether a call is linear in the inputs at these positions, taken together. */
export function isLinearIn(call: OpCall, positions: readonly number[]): boolean {
  const name = nameOf(call);
  if (LINEAR.includes(name) || call.entry.primitive!.view) return true;
  if (name === 'where') return !positions.includes(0);
  const divides = name === 'div' && positions[0] === 0 && !call.attrs?.roundingMode;
  return positions.length === 1 && (name === 'mul' || divides);
}

/** By its shape alone: rows come first, or after the time, or with several lines for each. */
export function likelyRowDim({ shape }: Tensor, rows: number): number | undefined {
  if (shape.length > 2 && shape[0] !== rows && shape[1] === rows) return 1;
  if (shape[0] % rows === 0) return 0;
  return shape.includes(rows) ? shape.indexOf(rows) : undefined;
}

/** The dims that a call reduces, if it is a reduction. */
function reducedDims(call: OpCall): readonly number[] | undefined {
  if (!reduces(call)) return undefined;
  const { entry, operands, attrs } = call;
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
  // Behind another dim that they were joined with, the rows take turns.
  return found.find((d) => to[d] * shape[d] === span) ?? (found.length > 0 ? 'unknown' : undefined);
}

/** Where the rows of an input lie in an output, or undefined if the call mixes them or takes some away. */
export function rowDimAfter(call: OpCall, input: Tensor, dim: RowDim, output: Tensor): RowDim | undefined {
  const { entry, operands, attrs } = call;
  if (selects(call)) return undefined;
  if (dim === 'unknown') return output.ndim > 0 || input.numel() === 1 ? dim : undefined;
  // One row would not show these in its shape.
  if (REORDERING.includes(entry.name)) {
    const { dim: one, dims = one } = entry.parse(attrs) as { dim?: number; dims?: number[] };
    if (wrapDims(dims, input.ndim).includes(dim)) return undefined;
  }
  if (entry.primitive!.view) return afterView(input, dim, output);
  const reduced = reducedDims(call);
  if (reduced) return output.ndim === input.ndim ? dim : dim - reduced.filter((d) => d < dim).length;
  const along = entry.header.attrs?.dim && entry.parse(attrs).dim;
  const isAlongRows = typeof along === 'number' && (along + output.ndim) % output.ndim === dim;
  if (isAlongRows && input === operands[0] && output.ndim === input.ndim) return entry.name === 'cat' ? dim : undefined;
  const broadcasts = entry.name !== 'embedding' && operands.some((operand) => operand?.ndim === output.ndim);
  const candidates = [...(broadcasts ? [dim + output.ndim - input.ndim] : []), dim, ...range(output.ndim)];
  return candidates.find((d) => output.shape[d] === input.shape[dim]);
}
