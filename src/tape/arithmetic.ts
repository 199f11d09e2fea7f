import type { Home, Tensor } from '../core/tensor.js';
import type { Spec } from '../layout/spec.js';

/** The few sums that the tape does itself. The core names no op, so the plugins supply them. */
export interface GradientArithmetic {
  add(a: Tensor, b: Tensor): Tensor;
  addInto(total: Tensor, term: Tensor): void;
  divide(a: Tensor, b: Tensor): Tensor;
  filled(home: Home, spec: Spec, value: number): Tensor;
  /** Sums over the dims along which a tensor of this spec was broadcast, and casts to its dtype. */
  fit(grad: Tensor, spec: Spec): Tensor;
  /** `marked` where `marks` is not zero, and `rest` elsewhere. */
  merge(marks: Tensor, marked: Tensor | number, rest: Tensor): Tensor;
}
