import type { Tensor } from '../core/tensor.js';
import { range, sameItems } from '../layout/shape.js';
import type { GradientArithmetic } from '../tape/arithmetic.js';

/** The tape's own sums, in built-in ops. */
export const gradientArithmetic: GradientArithmetic = {
  add: (a, b) => a.add(b),
  addInto: (total, term) => void total.add_(term),
  divide: (a, b) => a.div(b),
  filled: ({ call }, spec, value) =>
    call('full', [value], { shape: spec.shape, dtype: spec.dtype, layout: spec.resolved().layout }),
  merge: (marks, marked, rest) => marks.home.call('where', [marks.ne(0), marked, rest]),

  fit(given, { shape, dtype }): Tensor {
    if (given.dtype === dtype && sameItems(given.spec.shape, shape)) return given;
    const { call } = given.home;
    let grad = given;
    const added = grad.ndim - shape.length;
    const stretched = range(shape.length).filter((d) => shape[d] !== grad.spec.shape[d + added]);
    if (stretched.length > 0) grad = call('sum', [grad], { dim: stretched.map((d) => d + added), keepdim: true });
    if (added > 0) grad = call('sum', [grad], { dim: range(added) });
    return grad.dtype === dtype ? grad : call('to', [grad], { dtype });
  },
};
