/** Gradients of the activations that training leans on, each in one pass over memory. */
import type { DistributedOp, Tensor } from '../../kit.js';
import { floating } from './dtypes.js';
import { pointwise } from './pointwise.js';
import { operands } from './samples.js';

/** `grad * slope(at)`, where `at` is the activation's input or output. `bend` is the derivative of that slope. */
function backward(name: string, bend?: (at: Tensor) => Tensor): DistributedOp<object, readonly ['grad', 'at']> {
  return pointwise({
    name,
    hidden: true,
    inputs: ['grad', 'at'],
    dtype: floating,
    // A slope without a bend is 0 or 1, so it only chooses among the terms of a pending sum.
    linear: () => (bend ? [] : [[0]]),
    saves: { grad: ['at'], at: ['grad', 'at'] },
    vjp: (outer, [grad, at], _attrs, { call }) => [
      (): Tensor => call(name, [outer, at]),
      bend && ((): Tensor => outer.mul(grad).mul(bend(at))),
    ],
    samples: operands(2, { dtype: 'float' }),
  });
}

/** The second derivative of `x * sigmoid(u)`, given `u` and its first two derivatives in `x`. */
function gatedBend(x: Tensor, u: Tensor, slope: Tensor | number, bend: Tensor | number): Tensor {
  const gate = u.sigmoid();
  const inner = gate.mul(-2).add(1).mul(slope).mul(slope).add(bend).mul(x).add(slope, { alpha: 2 });
  return gate.sub(gate.square()).mul(inner);
}

const LINEAR = Math.sqrt(8 / Math.PI);
const CUBIC = 0.044715 * LINEAR;

export const reluBackward = backward('reluBackward');
export const sigmoidBackward = backward('sigmoidBackward', (y) => y.mul(-2).add(1));
export const tanhBackward = backward('tanhBackward', (y) => y.mul(-2));
export const siluBackward = backward('siluBackward', (x) => gatedBend(x, x, 1, 0));

export const geluBackward = backward('geluBackward', (x) => {
  const square = x.square();
  return square
    .mul(-0.5)
    .exp()
    .mul(square.sub(2))
    .div(-Math.sqrt(2 * Math.PI));
});

export const geluTanhBackward = backward('geluTanhBackward', (x) => {
  const cubic = x.square().mul(CUBIC);
  return gatedBend(x, cubic.add(LINEAR).mul(x), cubic.mul(3).add(LINEAR), x.mul(6 * CUBIC));
});
