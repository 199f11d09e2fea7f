/** What a node keeps of a tensor. */
import { HOLLOW } from '../core/memory.js';
import { Tensor, type Home } from '../core/tensor.js';
import { ShardwiseError } from '../errors.js';
import type { Geometry } from '../layout/geometry.js';
import type { Spec } from '../layout/spec.js';
import { History } from './history.js';
import type { Edge } from './node.js';

/** Another tensor on the same elements, whose shape and history no later call changes. */
export function alias(tensor: Tensor, edge: Edge | undefined): Tensor {
  const { home, memory, spec, locals, place } = tensor;
  const other = new Tensor(home, memory, spec, locals, place);
  if (edge) other.history = new History(spec, edge);
  return other;
}

/** A tensor's metadata, without its elements. */
export function hollow(home: Home, spec: Spec, place: Geometry | undefined): Tensor {
  const tensor = new Tensor(home, HOLLOW, spec.resolved(), [], place);
  tensor.disposed = true;
  return tensor;
}

/** A tensor whose elements a backward pass will read, with the count of writes that it had then. */
export class Saved {
  readonly #version: number;

  constructor(
    readonly name: string,
    /** Belongs to this object alone. */
    readonly tensor: Tensor,
  ) {
    this.#version = tensor.memory.base.version;
    tensor.holds++;
    tensor.memory.supply?.saved?.(1);
  }

  release(): void {
    this.tensor.memory.supply?.saved?.(-1);
    this.tensor.dispose();
    this.tensor.holds = 0;
    this.tensor.memory = HOLLOW;
    this.tensor.locals = [];
  }

  verify(op: string): void {
    if (this.tensor.disposed) {
      throw new ShardwiseError(
        'GRADIENT',
        `what ${op} saved for its gradient was freed by an earlier backward pass. Pass retainGraph: true to that one.`,
      );
    }
    if (this.tensor.memory.base.version === this.#version) return;
    throw new ShardwiseError(
      'GRADIENT',
      `the gradient of ${op} needs its ${this.name}, ${this.tensor.spec}, which was written in place since. Write to a clone, or use the op that is not in place.`,
    );
  }
}
