/** Reads the lists of parameters that the optimizers and clipping are given. */
import * as z from 'zod';
import { expectArgument, parseArgument } from '../../core/arguments.js';
import { Tensor } from '../../core/tensor.js';
import { ShardwiseError } from '../../errors.js';

/** A tensor, or a `[name, tensor]` pair as `namedParameters()` gives. */
export type ParameterEntry = Tensor | readonly [string, Tensor];

const TENSOR = z.custom<Tensor>((value) => value instanceof Tensor);
const ENTRY = z.union([TENSOR, z.tuple([z.string(), TENSOR])]);
const ITERABLE = z.custom(
  (value) => typeof value === 'object' && value !== null && Symbol.iterator in value && !ArrayBuffer.isView(value),
  'Pass a list of tensors',
);

export function invalid(problem: string): ShardwiseError {
  return new ShardwiseError('INVALID_ARGUMENT', `${problem}.`);
}

export function listOf<T>(name: string, items: Iterable<T>): T[] {
  if (items instanceof Tensor) throw invalid(`${name} is one tensor. Pass a list of tensors`);
  parseArgument(name, items, ITERABLE);
  return [...items];
}

/** An entry's name, if it has one, and its tensor. */
export function readEntry(entry: unknown): [string | undefined, Tensor] {
  const { data, success } = ENTRY.safeParse(entry);
  expectArgument('a parameter', entry, success, 'Pass tensors, or [name, tensor] pairs');
  return data instanceof Tensor ? [undefined, data] : data!;
}
