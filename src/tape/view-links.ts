/** The links from a view back to its root. Their number is bounded, however often a view is taken of the last view. */
import type { Step } from '../core/step.js';
import type { Tensor } from '../core/tensor.js';
import { contiguousStrides, packing, type Geometry } from '../layout/geometry.js';
import { sameItems } from '../layout/shape.js';
import type { Spec } from '../layout/spec.js';
import type { History, ViewLink } from './history.js';
import { Node, type Edge, type Gradients } from './node.js';
import { OpNode } from './op-node.js';
import type { Recording } from './recording.js';
import { alias, hollow } from './saved.js';

/** A write through a view costs work for each link, and a link keeps its parent alive. */
const MOST_LINKS = 12;

/** One call of a view op. */
export class OpLink implements ViewLink {
  constructor(
    readonly parent: History,
    readonly place: Geometry | undefined,
    readonly index: number,
    private readonly step: Step,
    /** The op's inputs after the first. */
    private readonly others: readonly (Tensor | null)[],
    private readonly outputs: readonly Spec[],
  ) {}

  get isPlain(): boolean {
    return this.step.op.vjp !== undefined && this.outputs[this.index].dtype === this.parent.spec.dtype;
  }

  nodeFor(tape: Recording, edge: Edge | undefined): Node {
    const { parent, step, place, others, outputs } = this;
    const node = new OpNode(tape, step, [edge], [hollow(step.home, parent.spec, place), ...others], outputs);
    node.results = outputs.map((spec) => hollow(step.home, spec, undefined));
    return node;
  }

  take(tape: Recording, whole: Tensor): Tensor {
    const { home, name, asked } = this.step;
    const views = home.call<Tensor | Tensor[]>(name, [alias(whole, tape.edgeOf(whole)), ...this.others], asked);
    return [views].flat()[this.index];
  }
}

/** Any number of views at once, by where the last one's elements lie. It knows no layout, so a rank holds all of them. */
class StridedLink implements ViewLink {
  readonly index: number = 0;
  readonly isPlain: boolean = true;

  constructor(
    readonly parent: History,
    readonly place: Geometry,
    private readonly own: Geometry,
    private readonly spec: Spec,
  ) {}

  nodeFor(tape: Recording, edge: Edge | undefined): Node {
    return new RelocationNode(tape, edge, this.spec, this.own, this.place);
  }

  take({ arithmetic }: Recording, whole: Tensor): Tensor {
    return arithmetic.relocate(whole, this.place, this.own);
  }
}

class RelocationNode extends Node {
  constructor(
    private readonly tape: Recording,
    edge: Edge | undefined,
    spec: Spec,
    private readonly from: Geometry,
    private readonly to: Geometry,
  ) {
    super('view', [edge], [spec]);
  }

  pull([grad]: Gradients): Gradients {
    const { arithmetic } = this.tape;
    return grad!.home.scopes.run(
      () => [arithmetic.relocate(grad!, this.from, this.to)],
      (grads) => grads,
    );
  }
}

function parentGeometry({ place, parent: { spec } }: ViewLink): Geometry {
  return place ?? { shape: spec.shape, strides: contiguousStrides(spec.shape), offset: 0 };
}

/** The link that gave `view`, or if that makes the way to the root too long, one with the same effect on a shorter way. */
export function shortened(last: ViewLink, view: Tensor): ViewLink {
  // A chain that could not be shortened here cannot be later.
  if (last.parent.depth !== MOST_LINKS) return last;
  const links = [...last.parent.chain.map(({ link }) => link!), last];
  if (!links.every(({ isPlain }) => isPlain)) return last;
  const { geometry, spec } = view;
  const repeated = links.slice(1).find((link) => {
    const { offset, strides } = parentGeometry(link);
    return link.parent.spec.key === spec.key && offset === geometry.offset && sameItems(strides, geometry.strides);
  });
  if (repeated) return repeated.parent.link!;
  const whole = parentGeometry(links[0]);
  return packing(whole) === 'overlapping' ? last : new StridedLink(last.parent.root, whole, geometry, spec);
}
