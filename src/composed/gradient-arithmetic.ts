import type { Home, Tensor } from '../core/tensor.js';
import type { Geometry } from '../layout/geometry.js';
import { range, sameItems } from '../layout/shape.js';
import type { GradientArithmetic } from '../tape/arithmetic.js';

function endOf({ shape, strides, offset }: Geometry): number {
  return shape.reduce((end, length, d) => end + (length - 1) * strides[d], offset + 1);
}

/** The place of each element in the storage, counted from `start`, as a flat tensor. */
function placesOf({ call }: Home, { shape, strides, offset }: Geometry, start: number): Tensor {
  const first = call('full', [offset - start], { shape: [], dtype: 'int64' });
  return shape
    .reduce((outer, end, d) => outer.unsqueeze(-1).add(call('arange', [], { end }).mul(strides[d])), first)
    .flatten();
}

/** All pending gradients hold float32 terms, so that they can be added and travel together. */
function narrowed(grad: Tensor): Tensor {
  const { spec } = grad.ready();
  return spec.wide ? grad.copyAs('backward', spec.with({ wide: false })) : grad;
}

/** The tape's own sums, in built-in ops. */
export const gradientArithmetic: GradientArithmetic = {
  add: (a, b) => a.add(b),
  addInto: (total, term) => void total.add_(term),
  assign: (target, source) => void target.copy_(source),
  divide: (a, b) => a.div(b),
  filled: ({ call }, spec, value) =>
    call('full', [value], { shape: spec.shape, dtype: spec.dtype, layout: spec.resolved().layout }),
  merge: (marks, marked, rest) => marks.home.call('where', [marks.ne(0), marked, rest]),

  relocate(values, from, to): Tensor {
    const { home, dtype } = values;
    const start = Math.min(from.offset, to.offset);
    const zeros = home.call('zeros', [], { shape: [Math.max(endOf(from), endOf(to), start) - start], dtype });
    const storage = home.call('indexAdd', [zeros, placesOf(home, from, start), values.flatten()], { dim: 0 });
    return home.call('indexSelect', [storage, placesOf(home, to, start)], { dim: 0 }).reshape([...to.shape]);
  },

  fit(given, { shape, dtype }): Tensor {
    if (given.dtype === dtype && sameItems(given.spec.shape, shape)) return narrowed(given);
    const { call } = given.home;
    let grad = given;
    const added = grad.ndim - shape.length;
    const stretched = range(shape.length).filter((d) => shape[d] !== grad.spec.shape[d + added]);
    if (stretched.length > 0) grad = call('sum', [grad], { dim: stretched.map((d) => d + added), keepdim: true });
    if (added > 0) grad = call('sum', [grad], { dim: range(added) });
    return grad.dtype === dtype ? narrowed(grad) : call('to', [grad], { dtype });
  },
};
