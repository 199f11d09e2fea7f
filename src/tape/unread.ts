import { itemSize } from '../dtype.js';
import type { LeafNode } from './node.js';

/** What the leaves of earlier passes may weigh together. */
const MOST_BYTES = 2 ** 25;
/** What a leaf weighs beside its elements. */
const LEAF_BYTES = 4096;

/**
 * The leaves whose pending gradients the next read reduces: those of the last pass, and of earlier ones up to a limit.
 * One that is forgotten can be collected, and is otherwise reduced when it is read itself. Weak references would not do,
 * since every process must have the same list.
 */
export class Unread {
  #weights = new Map<LeafNode, number>();
  #total = 0;
  #passIsNew = false;

  /** Nothing is forgotten yet: a pass without pending sums may be one process's own. */
  beginPass(): void {
    this.#passIsNew = true;
  }

  add(leaf: LeafNode): void {
    if (this.#passIsNew) this.#trim();
    this.delete(leaf);
    let weight = LEAF_BYTES;
    for (const { spec } of leaf.pending.values())
      weight += spec.largestShard * spec.mesh.size * itemSize(spec.heldDType);
    this.#weights.set(leaf, weight);
    this.#total += weight;
  }

  delete(leaf: LeafNode): void {
    const weight = this.#weights.get(leaf);
    if (weight === undefined) return;
    this.#total -= weight;
    this.#weights.delete(leaf);
    // V8 links an outgrown table to the next, so that one which has grown old would keep all later leaves alive.
    if (this.#weights.size === 0) this.#weights = new Map();
  }

  list(): LeafNode[] {
    return [...this.#weights.keys()];
  }

  #trim(): void {
    this.#passIsNew = false;
    for (const leaf of this.#weights.keys()) {
      if (this.#total <= MOST_BYTES) return;
      this.delete(leaf);
    }
  }
}
