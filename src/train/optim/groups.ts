/** Turns an optimizer's parameters, in any of their forms, into one list. */
import type * as z from 'zod';
import { parseOptions } from '../../core/arguments.js';
import type { Tensor } from '../../core/tensor.js';
import { isFloat } from '../../dtype.js';
import { isPlainObject, ShardwiseError, show } from '../../errors.js';
import { invalid, listOf, readEntry, type ParameterEntry } from './entries.js';

/** Parameters with options of their own. */
export type ParameterGroup<Options> = Partial<Options> & { readonly params: Iterable<ParameterEntry> };

/** Tensors, `[name, tensor]` pairs, or groups of those. */
export type OptimizerParameters<Options> = Iterable<ParameterEntry | ParameterGroup<Options>>;

export interface Member<Options> {
  /** The given name, or else the position. */
  readonly name: string;
  readonly parameter: Tensor;
  /** One object per group. */
  readonly options: Options;
  /** The group's own learning rate. */
  readonly lr: number | undefined;
}

/** A tensor that is listed twice in one group, as a tied weight is, counts once, under its first name. */
export function membersOf<Options extends object>(
  parameters: OptimizerParameters<Options>,
  defaults: Options,
  schema: z.ZodType<Options>,
): Member<Options>[] {
  const members = new Map<Tensor, Member<Options>>();
  const names = new Set<string>();
  const add = (entry: unknown, options: Options, lr?: number): void => {
    const [name = String(members.size), parameter] = readEntry(entry);
    const known = members.get(parameter);
    if (known?.options === options) return;
    if (known) throw invalid(`parameter ${show(known.name)} is in two groups. Put it in one`);
    if (names.has(name)) throw invalid(`two parameters are named ${show(name)}. Give each a name of its own`);
    if (!isFloat(parameter.dtype))
      throw new ShardwiseError('DTYPE', `parameter ${show(name)} is ${parameter.dtype}. Pass float tensors.`);
    if (!parameter.isLeaf)
      throw invalid(`parameter ${show(name)} was computed from others, so it gets no grad. Pass leaves`);
    names.add(name);
    members.set(parameter, { name, parameter, options, lr });
  };

  for (const item of listOf('parameters', parameters)) {
    if (isPlainObject(item)) {
      const { params, ...own } = item as ParameterGroup<Options> & { lr?: number };
      const given = Object.entries(own).filter(([, value]) => value !== undefined);
      const options = parseOptions({ ...defaults, ...Object.fromEntries(given) }, schema);
      for (const entry of listOf('params', params)) add(entry, options, own.lr);
    } else add(item, defaults);
  }
  if (members.size === 0) throw invalid('parameters is empty. Pass at least one; an iterator can be used only once');
  return [...members.values()];
}
