/** Ops that choose by a mask. */
import { resultDType, ShardwiseError, type Spec, type Tensor } from '../../kit.js';
import { requireLone } from './dtypes.js';
import { inRange, integerInRange } from './guards.js';
import { pointwise, withInPlace } from './pointwise.js';
import { drawLone, drawOperands } from './samples.js';

function requireBool(name: string, { dtype }: Spec): void {
  if (dtype !== 'bool')
    throw new ShardwiseError('DTYPE', `${name} is ${dtype}. Pass a bool tensor, such as ${name}.ne(0).`);
}

export const where = pointwise({
  name: 'where',
  summary: '`input` where `condition` is true, and `other` elsewhere.',
  inputs: ['condition', 'input', 'other'],
  // PyTorch's method takes the same tensors in another order.
  method: false,
  dtype([condition, input, other]) {
    if (condition.dtype !== 'uint8') requireBool('condition', condition);
    return resultDType([input, other]);
  },
  guards: { input: integerInRange, other: integerInRange },
  linear: ([, input, other]) => [other.scalar === 'zero' ? [1] : input.scalar === 'zero' ? [2] : [1, 2]],
  roundsNothing: true,
  saves: ['condition'],
  vjp: (grad, [condition], _attrs, { call }) => [
    null,
    (): Tensor => call('where', [condition, grad, 0]),
    (): Tensor => call('where', [condition, 0, grad]),
  ],
  samples(draw) {
    const [input, other] = drawOperands(draw, 2);
    const condition = draw.tensor({
      shape: draw.broadcastable(input.shape),
      dtype: draw.int(0, 9) < 9 ? 'bool' : 'all',
    });
    return { inputs: draw.bool() ? [condition, other, input] : [condition, input, other] };
  },
});

export const [maskedFill, maskedFill_] = withInPlace({
  name: 'maskedFill',
  summary: '`input` with `value` where `mask` is true.',
  inputs: ['input', 'mask', 'value'],
  dtype([input, mask, value]) {
    requireBool('mask', mask);
    requireLone('value', value);
    return resultDType([input]);
  },
  guards: { value: inRange },
  linear: ([, , value]) => [value.scalar === 'zero' ? [0] : [0, 2]],
  roundsNothing: true,
  saves: ['mask'],
  vjp: (grad, [, mask], _attrs, { call }) => [
    (): Tensor => grad.maskedFill(mask, 0),
    null,
    (): Tensor => call('where', [mask, grad, 0]),
  ],
  samples(draw) {
    const input = draw.tensor();
    const mask = draw.tensor({ shape: draw.broadcastable(input.shape), dtype: draw.int(0, 9) < 9 ? 'bool' : 'all' });
    return { inputs: [input, mask, drawLone(draw, input.dtype)] };
  },
});
