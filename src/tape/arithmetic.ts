import type { Home, Tensor } from '../core/tensor.js';
import type { Geometry } from '../layout/geometry.js';
import type { Spec } from '../layout/spec.js';

/** The few sums that the tape does itself. The core names no op, so the plugins supply them. */
export interface GradientArithmetic {
  add(a: Tensor, b: Tensor): Tensor;
  addInto(total: Tensor, term: Tensor): void;
  /** Overwrites `target`, with a cast. */
  assign(target: Tensor, source: Tensor): void;
  divide(a: Tensor, b: Tensor): Tensor;
  filled(home: Home, spec: Spec, value: number): Tensor;
  /** Sums over the dims along which a tensor of this spec was broadcast, and casts to its dtype. */
  fit(grad: Tensor, spec: Spec): Tensor;
  /** What lies at `to` in a storage of zeros to which `values` were added at `from`. */
  relocate(values: Tensor, from: Geometry, to: Geometry): Tensor;
  /** `marked` where `marks` is not zero, and `rest` elsewhere. */
  merge(marks: Tensor, marked: Tensor | number, rest: Tensor): Tensor;
}
