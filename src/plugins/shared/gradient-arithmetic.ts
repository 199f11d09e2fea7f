import type { ArithmeticFactory } from '../../core/tape/arithmetic.js';
import type { Tensor } from '../../core/tensor.js';
import { range, sameItems } from '../../layout/shape.js';

/** The tape's own sums, in built-in ops. */
export const gradientArithmetic: ArithmeticFactory = (call) => ({
  add: (a, b) => call('add', [a, b]),
  addInto: (total, term) => void call('add_', [total, term]),
  divide: (a, b) => call('div', [a, b]),
  filled: (spec, value) =>
    call('full', [value], { shape: spec.shape, dtype: spec.dtype, layout: spec.resolved().layout }),
  merge: (marks, marked, rest) => call('where', [call('ne', [marks, 0]), marked, rest]),

  fit(given, { shape, dtype }): Tensor {
    if (given.dtype === dtype && sameItems(given.spec.shape, shape)) return given;
    let grad = given;
    const added = grad.ndim - shape.length;
    const stretched = range(shape.length).filter((d) => shape[d] !== grad.spec.shape[d + added]);
    if (stretched.length > 0) grad = call('sum', [grad], { dim: stretched.map((d) => d + added), keepdim: true });
    if (added > 0) grad = call('sum', [grad], { dim: range(added) });
    return grad.dtype === dtype ? grad : call('to', [grad], { dtype });
  },
});
