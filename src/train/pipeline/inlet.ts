/** Cuts the tape, so that the part after the cut can be differentiated by itself. */
import type { Tensor } from '../../core/tensor.js';
import { historyOf } from '../../tape/history.js';
import { MoveNode, type LeafNode } from '../../tape/node.js';
import { tapeOf } from '../../tape/requests.js';
import { alias } from '../../tape/saved.js';
import { GradientSum } from '../../tape/sums.js';

/** A tensor without its past, at which gradients collect. */
export class Inlet {
  /** Shares the elements of the given tensor. It is no leaf, so it may be written in place as that one could. */
  readonly tensor: Tensor;
  readonly leaf: LeafNode;

  constructor(given: Tensor) {
    this.leaf = historyOf(given.detach().requiresGrad_())!.leaf!;
    const node = new MoveNode('inlet', [{ node: this.leaf, index: 0 }], [this.leaf.spec]);
    this.tensor = alias(given, { node, index: 0 });
  }

  /** Takes what has collected. Reading a `grad` would reduce the pending gradients of all parameters too. */
  takeGradient(): Tensor | undefined {
    const { leaf } = this;
    const { arithmetic, leaves } = tapeOf(this.tensor);
    const terms = [...(leaf.settled ? [leaf.settled] : []), ...leaf.pending.values()];
    leaves.write(leaf, undefined);
    const sum = new GradientSum(arithmetic, leaf.spec);
    for (const term of terms) sum.add(term);
    return terms.length > 0 ? sum.total() : undefined;
  }
}
