import { Memory } from '../core/memory.js';
import type { Tensor } from '../core/tensor.js';
import { alias } from './saved.js';

/**
 * Frees a gradient as soon as the backward pass has used it, so that the next one is written into memory that is still
 * in the cache. The pass holds a tensor of its own on each gradient, and the memory goes with the last of them.
 */
export class Custody {
  readonly #start = Memory.made;

  /** Frees nothing. */
  static readonly none: Custody = new Custody(false);

  /** A pass that is recorded, or that returns its gradients, leaves them to the garbage collector. */
  constructor(private readonly active: boolean) {}

  /** The pass's own tensor on a gradient. */
  take(grad: Tensor): Tensor {
    return this.active ? alias(grad.ready(), undefined) : grad;
  }

  /** Lets go of a tensor of the pass's own. */
  drop(grad: Tensor | undefined): void {
    if (this.active) grad?.dispose();
  }

  /** Lets go of what a node returned, unless its memory is older than the pass and so somebody else's. */
  dropIfNew(grad: Tensor | undefined): void {
    if (grad && grad.memory.serial >= this.#start) this.drop(grad);
  }

  /** Returns `result`, and lets go of what it was made from. */
  replace(result: Tensor, ...sources: readonly Tensor[]): Tensor {
    for (const source of sources) if (source !== result) this.drop(source);
    return result;
  }

  /** Whether a gradient that the pass holds is all of a memory that nothing else can reach. */
  isSole(grad: Tensor): boolean {
    const { memory, place } = grad;
    return (
      this.active &&
      memory.serial >= this.#start &&
      memory.users === 1 &&
      memory.base === memory &&
      memory.copies === 0 &&
      !memory.supply &&
      !place
    );
  }
}
