/** The kinds of thing that may be a part of a checkpoint, behind one face. */
import { RandomGenerator, type GeneratorState } from '../../core/random.js';
import { Tensor } from '../../core/tensor.js';
import { ShardwiseError, show } from '../../errors.js';
import { checkTies } from '../modules/ties.js';
import { isRecord } from './json.js';
import type { PlainValue } from './values.js';

/** Anything whose state is a flat object of tensors and plain values, as a module's, optimizer's or sampler's is. */
export interface Stateful {
  stateDict(): object;
  loadStateDict(state: never): unknown;
  /** Whether a checkpoint, or the part, may lack an entry that the other has. */
  isOptional?(key: string): boolean;
}

/** What a checkpoint is saved from and loaded into, by name. */
export type CheckpointParts = Readonly<
  Record<string, Stateful | RandomGenerator | Tensor | Readonly<Record<string, Tensor | PlainValue>> | PlainValue>
>;

/** By name, tensors and plain values. */
export type State = ReadonlyMap<string, unknown>;

export type Part =
  | { readonly kind: 'value'; readonly value: unknown }
  /** A lone tensor's state has one entry, named {@link LONE}. */
  | {
      readonly kind: 'state' | 'tensor';
      readonly state: State;
      restore(state: State): void;
      isOptional?(key: string): boolean;
    };

/** A part that a load changes. */
export type Target = Exclude<Part, { kind: 'value' }>;

export const LONE = '';

/** How a message names an entry of a part. */
export function placeOf(part: string, key: string): string {
  return key === LONE ? `part ${show(part)}` : `${show(key)} of part ${show(part)}`;
}

export function partsOf(parts: CheckpointParts): Map<string, Part> {
  if (!isRecord(parts)) {
    throw new ShardwiseError(
      'INVALID_ARGUMENT',
      `parts is ${show(parts)}. Pass an object that names them, as in { model, optimizer }.`,
    );
  }
  return new Map(Object.entries(parts).map(([name, part]) => [name, partOf(name, part)]));
}

function partOf(name: string, part: unknown): Part {
  if (part instanceof Tensor)
    return {
      kind: 'tensor',
      state: new Map([[LONE, part]]),
      restore: (state) => part.copy_(state.get(LONE) as Tensor),
    };
  if (part instanceof RandomGenerator)
    return stateOf(name, part.getState(), (state) => part.setState(state as unknown as GeneratorState));
  if (isStateful(part)) {
    const found = stateOf(name, part.stateDict(), (state) => part.loadStateDict(state as never));
    return { ...found, isOptional: (key) => part.isOptional?.(key) ?? false };
  }
  if (!isRecord(part) || !Object.values(part).some((item) => item instanceof Tensor))
    return { kind: 'value', value: part };
  return stateOf(name, part, (state) => {
    const tensors = Object.keys(state).filter((key) => part[key] instanceof Tensor);
    checkTies(tensors.map((key) => [key, part[key] as Tensor, state[key] as Tensor]));
    for (const [key, item] of Object.entries(state)) {
      const target = part[key];
      if (target instanceof Tensor) target.copy_(item as Tensor);
      else part[key] = item;
    }
  });
}

function isStateful(part: unknown): part is Stateful {
  const { stateDict, loadStateDict } = (part ?? {}) as Partial<Stateful>;
  return typeof stateDict === 'function' && typeof loadStateDict === 'function';
}

function stateOf(name: string, state: unknown, restore: (state: Record<string, unknown>) => unknown): Target {
  if (!isRecord(state)) {
    throw new ShardwiseError(
      'INVALID_ARGUMENT',
      `the stateDict of part ${show(name)} returned ${show(state)}. Return a plain object.`,
    );
  }
  return {
    kind: 'state',
    state: new Map(Object.entries(state)),
    restore: (loaded) => restore(Object.fromEntries(loaded)),
  };
}

/** A copy with any pending reduction done. Doing that in the tensor itself could change how the next step rounds. */
export function settledCopy(op: string, tensor: Tensor): Tensor {
  return tensor.copyAs(op, tensor.ready().spec.resolved());
}

/** The tensor itself if it has no pending reduction. */
export function settled(op: string, tensor: Tensor): Tensor {
  return tensor.ready().spec.partial ? settledCopy(op, tensor) : tensor;
}
