import { isPlainObject } from '../errors.js';
import { Layout } from '../layout/layout.js';
import type { Attrs, Entry } from './entry.js';
import type { Tensor } from './tensor.js';

const [LIST, RECORD, END, LAYOUT, MINUS_ZERO] = ['list', 'record', 'end', 'layout', '-0'].map((name) => Symbol(name));
/** Attributes that are longer or deeper than this are planned each time. */
const LONGEST_LIST = 256;
const DEEPEST = 4;

/** A place in the cache: the path to it spells a device, an op, its inputs' specs and its attributes. */
export class Slot<Value> {
  value: Value | undefined = undefined;
  // Most places have one successor, which is then found without a Map.
  firstKey: unknown = END;
  first: Slot<Value> | undefined = undefined;
  others: Map<unknown, Slot<Value>> | undefined = undefined;
}

/**
 * Remembers what was worked out for a call. It is a trie, so a hit builds no key and validates nothing. When it is
 * full it starts afresh: a working set that fits is back after one pass, and no order of eviction helps one that does not.
 */
export class PlanCache<Value> {
  #root = new Slot<Value>();
  #weight = 0;

  /** A slot weighs 1, which is about 100 bytes. */
  constructor(readonly capacity: number = 200_000) {}

  get weight(): number {
    return this.#weight;
  }

  clear(): void {
    this.#root = new Slot();
    this.#weight = 0;
  }

  /** The slot for a call in some `place`, or undefined if its attributes cannot be told apart by value. */
  find(
    place: object,
    entry: Entry,
    operands: readonly (Tensor | null)[],
    attrs: Attrs | undefined,
  ): Slot<Value> | undefined {
    if (this.#weight > this.capacity) this.clear();
    let slot: Slot<Value> | undefined = this.#step(this.#step(this.#root, place), entry);
    for (let i = 0; i < operands.length; i++) slot = this.#step(slot, operands[i]?.spec.key);
    if (attrs === undefined) return slot;
    slot = this.#step(slot, RECORD);
    for (const key in attrs) {
      const value = attrs[key];
      if (value === undefined || entry.runtimeKeys.has(key)) continue;
      slot = this.#follow(this.#step(slot, key), value, 0);
      if (!slot) return undefined;
    }
    return slot;
  }

  fill(slot: Slot<Value> | undefined, value: Value, weight: number): void {
    if (!slot) return;
    slot.value = value;
    this.#weight += weight;
  }

  #follow(from: Slot<Value>, value: unknown, depth: number): Slot<Value> | undefined {
    if (typeof value === 'function') return undefined;
    if (typeof value !== 'object' || value === null) return this.#step(from, Object.is(value, -0) ? MINUS_ZERO : value);
    if (value instanceof Layout) return this.#step(this.#step(from, LAYOUT), value.key);
    const items: unknown[] | undefined = Array.isArray(value)
      ? value
      : isPlainObject(value)
        ? Object.entries(value).flat()
        : undefined;
    if (!items || items.length > LONGEST_LIST || depth === DEEPEST) return undefined;
    let slot: Slot<Value> | undefined = this.#step(from, items === value ? LIST : RECORD);
    for (let i = 0; slot && i < items.length; i++) slot = this.#follow(slot, items[i], depth + 1);
    return slot && this.#step(slot, END);
  }

  #step(from: Slot<Value>, key: unknown): Slot<Value> {
    if (from.firstKey === key && from.first) return from.first;
    let next = from.others?.get(key);
    if (next) return next;
    next = new Slot();
    this.#weight++;
    if (from.first) (from.others ??= new Map()).set(key, next);
    else [from.firstKey, from.first] = [key, next];
    return next;
  }
}
