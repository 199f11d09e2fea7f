/** The gradients of leaves. Pending sums accumulate as they are, and all are reduced together when one is first read. */
import type { Spec } from '../../layout/spec.js';
import type { Supply } from '../memory.js';
import type { Tensor } from '../tensor.js';
import { resolveTogether } from './buckets.js';
import { Custody } from './custody.js';
import { Node, type Gradients } from './node.js';
import { alignedWith, kindOf, settledIn } from './sums.js';
import type { Tape } from './tape.js';

/** Leaves whose gradients are never read must not pile up for ever. */
const MOST_UNREAD = 16384;

/** A tensor that the user asked a gradient for. */
export class LeafNode extends Node {
  /** In the leaf's layout. */
  settled: Tensor | undefined = undefined;
  /** What has yet to be reduced and added to it. */
  pending = new Map<string, Tensor>();

  constructor(readonly spec: Spec) {
    super('leaf', [], [spec]);
  }

  pull(): Gradients {
    return [];
  }
}

export class Leaves {
  readonly #unread = new Set<LeafNode>();

  /** Brings a `grad` that the user has kept up to date when it is used. */
  readonly #supply: Supply = { load: () => void (this.tape.inBackward || this.#settle()) };

  constructor(private readonly tape: Tape) {}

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
    leaf.pending.set(kind, total);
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
    // V8 links a cleared table to the next, so that one which has grown old would keep all later gradients alive.
    if (leaf.pending.size > 0) leaf.pending = new Map();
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
    this.tape.dispatcher.mover.lockstep.requireEveryProcess('reducing gradients');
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
