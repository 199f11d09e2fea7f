/** The gradients of leaves. Pending sums accumulate as they are, and all are reduced together when one is first read. */
import type { Lockstep } from '../core/lockstep.js';
import type { Supply } from '../core/memory.js';
import type { Tensor } from '../core/tensor.js';
import { resolveTogether } from './buckets.js';
import { Custody } from './custody.js';
import type { LeafNode } from './node.js';
import type { Recording } from './recording.js';
import { alignedWith, kindOf, settledIn } from './sums.js';

/** Leaves whose gradients are never read must not pile up for ever. */
const MOST_UNREAD = 16384;

export class Leaves {
  readonly #unread = new Set<LeafNode>();

  /** Brings a `grad` that the user has kept up to date when it is used. */
  readonly #supply: Supply = { load: () => void (this.tape.inBackward || this.#settle()) };

  constructor(
    private readonly tape: Recording,
    private readonly lockstep: Lockstep,
  ) {}

  accumulate(leaf: LeafNode, given: Tensor, custody: Custody = Custody.none): void {
    // A standalone leaf that met sharded tensors counts as replicated, so its sum can wait too.
    const { mesh, partial } = given.ready().spec;
    const grad = alignedWith(given, partial && leaf.spec.mesh.isStandalone ? leaf.spec.with({ mesh }) : leaf.spec);
    const [pending, kind] = [grad.spec.partial !== undefined, kindOf(grad)];
    const total = this.#sum(
      pending ? leaf.pending.get(kind) : leaf.settled,
      grad,
      grad !== given || custody.isSole(grad),
    );
    custody.replace(total, given, grad);
    if (!pending) return void (leaf.settled = total);
    leaf.setPending(kind, total);
    if (leaf.settled) leaf.settled.memory.supply = this.#supply;
    if (this.#unread.add(leaf).size > MOST_UNREAD) this.#settle();
  }

  read(leaf: LeafNode): Tensor | undefined {
    if (leaf.pending.size > 0) this.#settle();
    return leaf.settled;
  }

  write(leaf: LeafNode, grad: Tensor | undefined): void {
    this.#unhook(leaf);
    leaf.settled = grad;
    leaf.clearPending();
    this.#unread.delete(leaf);
  }

  /** A gradient that arrives may be another input's too, or the caller's, so it is copied unless it is `ours`. */
  #sum(total: Tensor | undefined, term: Tensor, ours: boolean): Tensor {
    const { tape } = this;
    if (!total || total.disposed) return ours ? term : term.copyAs('backward', term.spec);
    if (tape.edgeOf(total) || (tape.enabled && tape.edgeOf(term))) return tape.arithmetic.add(total, term);
    tape.arithmetic.addInto(total, term);
    return total;
  }

  #unhook({ settled }: LeafNode): void {
    if (settled?.memory.supply === this.#supply) settled.memory.supply = undefined;
  }

  #settle(): void {
    this.lockstep.requireEveryProcess('reducing gradients');
    const leaves = [...this.#unread];
    for (const leaf of leaves) this.#unhook(leaf);
    resolveTogether(
      'grad',
      leaves.flatMap(({ pending }) => [...pending.values()]),
    );
    this.tape.with(true, () => {
      for (const leaf of leaves) {
        for (const term of leaf.pending.values())
          leaf.settled = this.#sum(leaf.settled, settledIn(term, leaf.spec), true);
        this.write(leaf, leaf.settled);
      }
    });
  }
}
