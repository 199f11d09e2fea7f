/** Finds what a module holds by looking at its fields. */
import { types } from 'node:util';
import { Tensor } from '../../core/tensor.js';
import { isPlainObject } from '../../errors.js';
import { Runtime } from '../../runtime/runtime.js';
import { historyOf } from '../../tape/history.js';

/** A place where a module keeps something: one of its fields, or an item of a container in one. */
export interface Field<Value = unknown> {
  /** Dotted, from the module. */
  readonly name: string;
  readonly holder: Record<string, unknown>;
  readonly key: string;
  readonly value: Value;
  /** Whether the way to it leads through a map, a set or an instance of a class. */
  readonly indirect: boolean;
}

const modules = new WeakSet<object>();

export function markModule(module: object): void {
  modules.add(module);
}

export function isModule(value: unknown): boolean {
  return modules.has(value as object);
}

const isPlain = (value: object): boolean => Array.isArray(value) || isPlainObject(value);

/** A holder whose `item` stands for an entry of a map or a set. */
function entryOf(get: () => unknown, set: (value: unknown) => void): Pick<Field, 'holder' | 'key'> {
  return { holder: Object.defineProperty({}, 'item', { get, set }), key: 'item' };
}

function replaceAt(set: Set<unknown>, position: number, value: unknown): void {
  const items = [...set].with(position, value);
  set.clear();
  for (const item of items) set.add(item);
}

/** The objects that lie directly in `holder`. Those of a set, and those under keys that are no names, go by position. */
function itemsOf(holder: object, prefix: string, indirect: boolean): Field<object>[] {
  const items: Field<object>[] = [];
  const add = (label: unknown, value: unknown, place: () => Pick<Field, 'holder' | 'key'>): void => {
    if (typeof value === 'object' && value !== null)
      items.push({ name: prefix + String(label), value, indirect, ...place() });
  };
  let next = 0;
  if (types.isMap(holder)) {
    for (const [key, value] of holder) {
      const label = ['object', 'function', 'symbol'].includes(typeof key) ? next : key;
      next++;
      add(label, value, () =>
        entryOf(
          () => holder.get(key),
          (other) => holder.set(key, other),
        ),
      );
    }
  } else if (types.isSet(holder)) {
    for (const value of holder) {
      const at = next++;
      add(at, value, () =>
        entryOf(
          () => [...holder][at],
          (other) => replaceAt(holder, at, other),
        ),
      );
    }
  }
  for (const key of Object.keys(holder)) {
    // The getters of other people's classes may do anything.
    const value: unknown = indirect ? Object.getOwnPropertyDescriptor(holder, key)!.value : Reflect.get(holder, key);
    add(key, value, () => ({ holder: holder as Field['holder'], key }));
  }
  return items;
}

/** The objects in the fields of `owner`, at any depth and in order of assignment. Modules are not looked into. */
export function fieldsOf(owner: object): Field[] {
  const found: Field[] = [];
  // A list or plain object is listed under each of its names. Anything else may lead anywhere, and is opened once.
  const [open, opened] = [new Set([owner]), new Set<object>()];
  const stack = [{ holder: owner, items: itemsOf(owner, '', false).reverse() }];
  while (stack.length > 0) {
    const field = stack.at(-1)!.items.pop();
    if (!field) {
      open.delete(stack.pop()!.holder);
      continue;
    }
    const { name, value } = field;
    if (open.has(value)) continue;
    if (!isPlain(value)) found.push(field);
    if (value instanceof Tensor || value instanceof Runtime || isModule(value) || ArrayBuffer.isView(value)) continue;
    const indirect = field.indirect || !isPlain(value);
    if (indirect && opened.has(value)) continue;
    opened.add(value);
    open.add(value);
    stack.push({ holder: value, items: itemsOf(value, `${name}.`, indirect).reverse() });
  }
  return found;
}

/**
 * A module's own parameters and buffers. A result that gradients flow through is neither. Maps, sets and instances hold
 * parameters and no buffers: their other tensors are caches, whose names come and go.
 */
export function tensorFieldsOf(owner: object): Field<Tensor>[] {
  return fieldsOf(owner).filter(
    (field): field is Field<Tensor> =>
      field.value instanceof Tensor && field.value.isLeaf && (!field.indirect || isParameter(field.value)),
  );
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
