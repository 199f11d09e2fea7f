/** Reads and checks what the optimizers and their companions are given. */
import { Tensor } from '../../core/tensor.js';
import { checkListLength, isPlainObject, ShardwiseError, show } from '../../errors.js';

/** A tensor, or a `[name, tensor]` pair as `namedParameters()` gives. */
export type ParameterEntry = Tensor | readonly [string, Tensor];

export function invalid(problem: string): ShardwiseError {
  return new ShardwiseError('INVALID_ARGUMENT', `${problem}.`);
}

export function listOf<T>(name: string, items: Iterable<T>): T[] {
  if (items instanceof Tensor) throw invalid(`${name} is one tensor. Pass a list of tensors`);
  if (Array.isArray(items)) return [...checkListLength<T>(name, items)];
  if (typeof items === 'object' && items !== null && Symbol.iterator in items && !ArrayBuffer.isView(items))
    return [...items];
  throw invalid(`${name} is ${show(items)}. Pass a list of tensors`);
}

/** An entry's name, if it has one, and its tensor. */
export function readEntry(entry: unknown): [string | undefined, Tensor] {
  if (entry instanceof Tensor) return [undefined, entry];
  if (Array.isArray(entry) && typeof entry[0] === 'string' && entry[1] instanceof Tensor) return [entry[0], entry[1]];
  throw invalid(`a parameter is ${show(entry)}. Pass tensors, or [name, tensor] pairs`);
}

/** `defaults`, overridden by the options that are given. */
export function withDefaults<Options extends object>(defaults: Options, given: unknown): Options {
  if (!isPlainObject(given)) throw invalid(`options is ${show(given)}. Pass an object`);
  const entries = Object.entries(given).filter(([, value]) => value !== undefined);
  const unknown = entries.find(([key]) => !Object.hasOwn(defaults, key));
  if (unknown) throw invalid(`there is no option ${show(unknown[0])}. Use ${Object.keys(defaults).join(', ')}`);
  return { ...defaults, ...Object.fromEntries(entries) };
}

/** Requires a number that is 0 or more, and less than `limit`. */
export function requireAmount(name: string, value: unknown, limit: number = Infinity): number {
  if (typeof value === 'number' && value >= 0 && value < limit) return value;
  const wanted = limit === Infinity ? 'a finite number, 0 or more' : `a number from 0 to less than ${limit}`;
  throw invalid(`${name} is ${show(value)}. Pass ${wanted}`);
}

export function requireCount(name: string, value: unknown): number {
  if (Number.isSafeInteger(value) && (value as number) >= 0) return value as number;
  throw invalid(`${name} is ${show(value)}. Pass a whole number, 0 or more`);
}

export function requireFlag(name: string, value: unknown): void {
  if (typeof value !== 'boolean') throw invalid(`${name} is ${show(value)}. Pass true or false`);
}
