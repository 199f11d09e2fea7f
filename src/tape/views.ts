/** Gradients where tensors share memory. */
import type { Tensor } from '../core/tensor.js';
import { packing, type Geometry } from '../layout/geometry.js';
import type { History, ViewLink } from './history.js';
import { Node, type Gradients } from './node.js';
import type { OpNode } from './op-node.js';
import type { Recording } from './recording.js';
import { settledIn } from './sums.js';

/** An in-place op on a view, seen as an op on the view's root. Its first edge is the root's from before the write. */
export class WriteThroughNode extends Node {
  readonly #links: readonly ViewLink[];

  constructor(
    private readonly tape: Recording,
    private readonly write: OpNode,
    private readonly view: History,
    private readonly place: Geometry,
  ) {
    super(write.name, write.edges.with(0, view.root.edge), [view.root.spec]);
    this.#links = view.chain.map(({ link }) => link!);
  }

  override verify(): void {
    this.write.verify();
    for (const link of this.#links) link.nodeFor(this.tape, undefined).verify();
  }

  override release(): void {
    this.write.release();
  }

  pull([grad]: Gradients, needs: readonly boolean[]): Gradients {
    const { arithmetic } = this.tape;
    const counts = this.#spread(arithmetic.filled(grad!.home, this.view.spec, 1));
    let seen = this.#take(grad!);
    // Elements that share one place share its gradient.
    if (packing(this.place) === 'overlapping') seen = arithmetic.divide(seen, this.#take(counts));
    const [before, ...others] = this.write.pull([settledIn(seen, this.view.spec)], needs);
    return [needs[0] ? arithmetic.merge(counts, before ? this.#spread(before) : 0, grad!) : undefined, ...others];
  }

  /** The view's part of a tensor that is shaped like the root. */
  #take(whole: Tensor): Tensor {
    return this.#links.reduce(
      (tensor, link) => link.take(this.tape, tensor),
      whole.isContiguous() ? whole : whole.copyAs('backward', whole.ready().spec),
    );
  }

  /** The adjoint of taking the view. */
  #spread(part: Tensor): Tensor {
    return this.#links.reduceRight((tensor, link) => {
      const node = link.nodeFor(this.tape, undefined);
      const grads = node.outputs.map((spec, k) => (k === link.index ? settledIn(tensor, spec) : undefined));
      return node.pull(grads, [true])[0]!;
    }, part);
  }
}
