/** What the tape knows of a tensor. A write through a view changes the history of all that share its memory. */
import type { Step } from '../core/step.js';
import type { Tensor } from '../core/tensor.js';
import type { Geometry } from '../layout/geometry.js';
import type { Spec } from '../layout/spec.js';
import type { Edge, LeafNode } from './node.js';

/** How a view was taken, so that it can be taken again: of a gradient, or of a base with a new history. */
export interface ViewLink {
  readonly parent: History;
  readonly step: Step;
  /** The parent's standalone geometry. */
  readonly place: Geometry | undefined;
  /** The op's inputs after the first. */
  readonly others: readonly (Tensor | null)[];
  readonly outputs: readonly Spec[];
  /** Which of the outputs this view is. */
  readonly index: number;
}

export class History {
  /** The history of the tensor that this is a view of, through any number of views; or this one. */
  readonly root: History;
  /** For a view, the edge that its root had when its own was worked out. It is stale once the root has another. */
  rootEdge: Edge | undefined;
  /** Set once it has been a leaf. */
  leaf: LeafNode | undefined = undefined;

  constructor(
    readonly spec: Spec,
    /** Where its gradient goes; undefined if it needs none. Read a view's through `Tape.edgeOf`. */
    public edge: Edge | undefined,
    root?: History,
    /** A view that was taken while the tape was off has a root but no link. */
    readonly link?: ViewLink,
  ) {
    this.root = root ?? this;
    this.rootEdge = root?.edge;
  }

  /** The views from the root down to this one. */
  get chain(): History[] {
    const chain: History[] = [];
    for (let view = this as History; view.link; view = view.link.parent) chain.push(view);
    return chain.reverse();
  }
}

export function historyOf({ history }: Tensor): History | undefined {
  return history as History | undefined;
}
