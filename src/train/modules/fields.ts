/** Finds what a module holds by looking at its fields. */
import { Tensor } from '../../core/tensor.js';
import { isPlainObject } from '../../errors.js';
import { historyOf } from '../../tape/history.js';

/** A place where a module keeps something: one of its fields, or an item of a list or plain object in one. */
export interface Field<Value = unknown> {
  /** Dotted, from the module. */
  readonly name: string;
  readonly holder: Record<string, unknown>;
  readonly key: string;
  readonly value: Value;
}

/** The objects in the fields of `owner`, in order of assignment. Lists and plain objects are looked into. */
export function fieldsOf(owner: object): Field[] {
  const found: Field[] = [];
  const open = new Set<object>();
  const visit = (holder: object, prefix: string): void => {
    open.add(holder);
    for (const [key, value] of Object.entries(holder) as [string, unknown][]) {
      if (typeof value !== 'object' || value === null || open.has(value)) continue;
      if (Array.isArray(value) || isPlainObject(value)) visit(value, `${prefix}${key}.`);
      else found.push({ name: prefix + key, holder: holder as Field['holder'], key, value });
    }
    open.delete(holder);
  };
  visit(owner, '');
  return found;
}

/** A module's own parameters and buffers. A result that gradients flow through is neither. */
export function tensorFieldsOf(owner: object): Field<Tensor>[] {
  return fieldsOf(owner).filter((field): field is Field<Tensor> => field.value instanceof Tensor && field.value.isLeaf);
}

/** Whether a tensor has ever been a leaf that requires a gradient, so that a frozen parameter stays a parameter. */
export function isParameter(tensor: Tensor): boolean {
  return historyOf(tensor)?.leaf !== undefined;
}

export function joinPath(prefix: string, name: string): string {
  return prefix && name ? `${prefix}.${name}` : prefix || name;
}

/** Runs `body` while each field holds what `replace` makes of its present tensor, such as a gathered or cast copy. */
export function withReplaced<Result>(
  fields: readonly Pick<Field, 'holder' | 'key'>[],
  replace: (tensor: Tensor, index: number) => Tensor,
  body: () => Result,
): Result {
  const held = fields.map(({ holder, key }) => holder[key] as Tensor);
  try {
    fields.forEach(({ holder, key }, i) => (holder[key] = replace(held[i], i)));
    return body();
  } finally {
    fields.forEach(({ holder, key }, i) => (holder[key] = held[i]));
  }
}
