/** Adds up the gradients that reach one tensor, communicating as little and as late as it can. */
import type { Tensor } from '../core/tensor.js';
import { shardedAxes, type Spec } from '../layout/spec.js';
import type { GradientArithmetic } from './arithmetic.js';
import { Custody } from './custody.js';

/** A gradient in exactly the layout of `spec`, with nothing pending. */
export function settledIn(grad: Tensor, spec: Spec): Tensor {
  return movedTo(grad, plain(spec));
}

/** A gradient in the layout of `spec`. A sum over axes that `spec` does not use stays pending, as it may join others. */
export function alignedWith(grad: Tensor, spec: Spec): Tensor {
  const { partial, mesh } = grad.ready().spec;
  if (partial?.op !== 'sum' || mesh.key !== spec.mesh.key) return settledIn(grad, spec);
  if (grad.spec.resolved().key === plain(spec).key) return grad;
  const used = shardedAxes(spec);
  return movedTo(
    grad,
    plain(spec).with({ partial: { op: 'sum', axes: partial.axes.filter((axis) => !used.includes(axis)) } }),
  );
}

function plain(spec: Spec): Spec {
  return spec.scalar ? spec.with({ scalar: undefined }) : spec.resolved();
}

function movedTo(grad: Tensor, spec: Spec): Tensor {
  return grad.ready().spec.key === spec.key ? grad : grad.copyAs('backward', spec);
}

/** What decides whether two gradients can be added without a reduction. */
export function kindOf(grad: Tensor): string {
  const { mesh, partial } = grad.ready().spec;
  return partial ? `${mesh.key} ${partial.axes.join()}` : '';
}

/** Gradients are added in the order in which they arrive, but those with the same pending sum first among themselves. */
export class GradientSum {
  /** One sum per kind. There is seldom more than one. */
  readonly #kinds: string[] = [];
  readonly #sums: Tensor[] = [];

  constructor(
    private readonly arithmetic: GradientArithmetic,
    private readonly spec: Spec,
    private readonly custody: Custody = Custody.none,
  ) {}

  add(grad: Tensor): void {
    const kind = kindOf(grad);
    const k = this.#kinds.indexOf(kind);
    if (k >= 0) {
      this.#sums[k] = this.custody.replace(this.#join(this.#sums[k], grad), this.#sums[k], grad);
    } else {
      this.#kinds.push(kind);
      this.#sums.push(grad);
    }
  }

  total(): Tensor {
    const { arithmetic, custody, spec } = this;
    const aligned = (grad: Tensor): Tensor => custody.replace(alignedWith(grad, spec), grad);
    const parts = this.#sums.map(aligned);
    return parts.length === 1 ? parts[0] : aligned(parts.reduce((a, b) => custody.replace(arithmetic.add(a, b), a, b)));
  }

  #join(a: Tensor, b: Tensor): Tensor {
    if (a.spec.mesh.key === b.spec.mesh.key) return this.arithmetic.add(a, b);
    return this.arithmetic.add(settledIn(a, this.spec), settledIn(b, this.spec));
  }
}
