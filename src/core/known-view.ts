import { LocalArray } from '../device/array.js';
import type { Geometry } from '../layout/geometry.js';
import type { Operands } from './operands.js';
import { Tensor } from './tensor.js';

/**
 * The true views that a step last made, so that it can make them again without asking the op. A tensor's spec and its
 * `place` object fix where its shards lie in their storage, and so where its views' shards do.
 */
export class KnownView {
  readonly #base: Geometry | undefined;
  readonly #isList: boolean;
  /** Geometry alone, since an array would keep its storage alive. */
  readonly #views: readonly (Pick<Tensor, 'spec' | 'place'> & { readonly locals: readonly Geometry[] })[];

  private constructor(base: Tensor, result: Tensor | Tensor[]) {
    this.#base = base.place;
    this.#isList = Array.isArray(result);
    this.#views = (Array.isArray(result) ? result : [result]).map(({ spec, place, locals }) => ({
      spec,
      place,
      locals: locals.map(({ shape, strides, offset }) => ({ shape, strides, offset })),
    }));
  }

  /** Undefined unless the result is true views that depend on one operand's geometry alone. */
  static of(operands: Operands, result: Tensor | Tensor[]): KnownView | undefined {
    const base = operands[0]!;
    const first = Array.isArray(result) ? result[0] : result;
    const aliases = first !== base && first.memory === base.memory && first.dtype === base.dtype;
    // A kernel's own call has an array for a place.
    const lasting = operands.length === 1 && !base.memory.origin && !(base.place instanceof LocalArray);
    return aliases && lasting ? new KnownView(base, result) : undefined;
  }

  /** The same views of another tensor with the step's spec, or undefined if that one may lie otherwise. */
  takeOf(base: Tensor): Tensor | Tensor[] | undefined {
    if (base.place !== this.#base || base.memory.origin) return undefined;
    return this.#isList ? this.#views.map((_, k) => this.#take(base, k)) : this.#take(base, 0);
  }

  #take(base: Tensor, k: number): Tensor {
    const { spec, place, locals } = this.#views[k];
    const arrays = base.locals.map((shard, i) => shard.view(locals[i]));
    return new Tensor(base.home, base.memory, spec, arrays, place);
  }
}
