import type { ServiceIdentifier } from 'inversify';
import type { Spec } from '../../layout/spec.js';
import type { Tensor } from '../tensor.js';
import type { Call } from '../op.js';

/** The few sums that the tape does itself. The core names no op, so the plugins supply them. */
export interface GradientArithmetic {
  add(a: Tensor, b: Tensor): Tensor;
  addInto(total: Tensor, term: Tensor): void;
  divide(a: Tensor, b: Tensor): Tensor;
  filled(spec: Spec, value: number): Tensor;
  /** Sums over the dims along which a tensor of this spec was broadcast, and casts to its dtype. */
  fit(grad: Tensor, spec: Spec): Tensor;
  /** `marked` where `marks` is not zero, and `rest` elsewhere. */
  merge(marks: Tensor, marked: Tensor | number, rest: Tensor): Tensor;
}

export type ArithmeticFactory = (call: Call) => GradientArithmetic;

export const ARITHMETIC: ServiceIdentifier<ArithmeticFactory> = Symbol('arithmetic');
