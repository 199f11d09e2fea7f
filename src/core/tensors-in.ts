/** The one walk through a user's value: lists, maps, sets and the fields of any objects, at any depth. It calls no getter. */
import { show } from '../errors.js';
import { MAX_LIST_ITEMS } from '../limits.js';
import { Tensor } from './tensor.js';

/** Where a value was found. */
export interface Place<Value = unknown> {
  readonly holder: object;
  /** A `member` is an item of a set or a key of a map, and its `key` is its position. */
  readonly kind: 'field' | 'entry' | 'member';
  readonly key: unknown;
  /** What was there during the walk. */
  readonly value: Value;
  /** Where the holder was found, unless the walk started from it. */
  readonly parent: Place | undefined;
}

/** Tells the objects that are not looked into. */
export type Opaque = (holder: object) => boolean;

function placesOf(holder: object, parent: Place | undefined, matters: (value: unknown) => boolean): Place[] {
  const places: Place[] = [];
  const add = (kind: Place['kind'], key: unknown, value: unknown): void =>
    void (matters(value) && places.push({ holder, kind, key, value, parent }));
  if (Array.isArray(holder) && holder.length <= MAX_LIST_ITEMS) {
    holder.forEach((item, i) => add('field', i, item));
    return places;
  }
  if (holder instanceof Map) holder.forEach((item, key) => add('entry', key, item));
  if (holder instanceof Map || holder instanceof Set) [...holder.keys()].forEach((key, i) => add('member', i, key));
  for (const key of Reflect.ownKeys(holder)) add('field', key, Object.getOwnPropertyDescriptor(holder, key)?.value);
  return places;
}

/** The places below `root` that hold what is wanted, in the order of writing. A holder with several paths is opened once. */
export function placesWithin<Value>(
  root: object,
  isWanted: (value: unknown) => value is Value,
  opaque: Opaque,
): Place<Value>[] {
  const opens = (value: unknown): value is object =>
    typeof value === 'object' &&
    value !== null &&
    !(value instanceof Tensor || ArrayBuffer.isView(value) || opaque(value));
  const matters = (value: unknown): boolean => isWanted(value) || opens(value);
  const [found, seen]: [Place<Value>[], Set<object>] = [[], new Set([root])];
  const ahead = placesOf(root, undefined, matters).reverse();
  for (let place = ahead.pop(); place; place = ahead.pop()) {
    const { value } = place;
    if (isWanted(value)) found.push(place as Place<Value>);
    if (!opens(value) || seen.has(value)) continue;
    seen.add(value);
    for (const below of placesOf(value, place, matters).reverse()) ahead.push(below);
  }
  return found;
}

export const isTensor = (value: unknown): value is Tensor => value instanceof Tensor;

/** The tensors in a value, each once. */
export function tensorsWithin(value: unknown, opaque: Opaque): Tensor[] {
  return [...new Set(placesWithin([value], isTensor, opaque).map((place) => place.value))];
}

/** The dotted way to a place. */
export function pathOf(place: Place): string {
  const names: string[] = [];
  for (let step: Place | undefined = place; step; step = step.parent)
    names.push(typeof step.key === 'object' ? show(step.key) : String(step.key));
  return names.reverse().join('.');
}

/** What a place holds now. */
export function heldAt({ holder, kind, key }: Place): unknown {
  if (kind === 'field') return Reflect.get(holder, key as PropertyKey);
  const collection = holder as Map<unknown, unknown>;
  return kind === 'entry' ? collection.get(key) : [...collection.keys()][key as number];
}

/** Writes to a place, keeping the holder's order. Returns false if the holder is frozen. */
export function put({ holder, kind, key }: Place, value: unknown): boolean {
  if (kind === 'field') return Reflect.set(holder, key as PropertyKey, value);
  const collection = holder as Map<unknown, unknown> | Set<unknown>;
  if (kind === 'entry') return Boolean((collection as Map<unknown, unknown>).set(key, value));
  const entries = [...collection.entries()];
  collection.clear();
  entries.forEach(([member, item], i) => {
    const next = i === key ? value : member;
    if (collection instanceof Set) collection.add(next);
    else collection.set(next, item);
  });
  return true;
}

/** Takes a field or an entry away. A list ends before it. */
export function remove({ holder, kind, key }: Place): void {
  if (kind === 'entry') (holder as Map<unknown, unknown>).delete(key);
  else if (Array.isArray(holder) && typeof key === 'number') holder.length = Math.min(holder.length, key);
  else Reflect.deleteProperty(holder, key as PropertyKey);
}

/** A map whose keys are places. */
export class ByPlace<Value> {
  readonly #holders = new Map<object, Map<unknown, Value>>();

  get({ holder, key }: Place): Value | undefined {
    return this.#holders.get(holder)?.get(key);
  }

  set({ holder, key }: Place, value: Value): void {
    this.#holders.set(holder, (this.#holders.get(holder) ?? new Map<unknown, Value>()).set(key, value));
  }

  values(): Value[] {
    return [...this.#holders.values()].flatMap((keys) => [...keys.values()]);
  }
}

/** Runs `body` while each place holds another value. A place that `body` itself writes is left as that wrote it. */
export function whileHolding<Result>(places: readonly Place[], values: readonly unknown[], body: () => Result): Result {
  const before = places.map(heldAt);
  places.forEach((place, i) => put(place, values[i]));
  try {
    return body();
  } finally {
    places.forEach((place, i) => heldAt(place) === values[i] && put(place, before[i]));
  }
}
