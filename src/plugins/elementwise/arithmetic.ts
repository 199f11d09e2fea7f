/** Sums and products. */
import { isFloat, resultDType, ShardwiseError, type DType, type Spec, type Tensor } from '../../kit.js';
import { floating, isSafeFactor, numeric, requireAlike, requireLone } from './dtypes.js';
import { integerInRange } from './guards.js';
import { withInPlace, type Pointwise } from './pointwise.js';
import { operands, operandsAndCoefficient } from './samples.js';
import { unary } from './unary.js';

const scaled = (tensor: Tensor, factor: Tensor | null): Tensor => (factor ? tensor.mul(factor) : tensor);

function sumOrDifference(
  sign: (grad: Tensor) => Tensor,
  rule: (terms: Spec[]) => DType,
): Omit<Pointwise<readonly ['input', 'other', 'alpha?']>, 'name'> {
  return {
    inputs: ['input', 'other', 'alpha?'],
    signatures: ['input, other'],
    dtype([input, other, alpha]): DType {
      requireLone('alpha', alpha);
      const dtype = rule([input, other]);
      if (!alpha || isFloat(dtype) || !isFloat(alpha.dtype)) return dtype;
      throw new ShardwiseError(
        'DTYPE',
        `alpha is a float, but the result is ${dtype}. Pass a whole number, or cast input to a float dtype.`,
      );
    },
    guards: { alpha: integerInRange },
    linear: ([, , alpha], _attrs, mayGrow) => (isSafeFactor(alpha, mayGrow) ? [[0, 1]] : []),
    saves: { input: [], other: ['alpha'], alpha: ['other'] },
    vjp: (grad, [, other, alpha]) => [
      grad,
      (): Tensor => sign(scaled(grad, alpha)),
      (): Tensor => sign(grad.mul(other)),
    ],
    samples: operandsAndCoefficient(2),
  };
}

export const [add, add_] = withInPlace({
  name: 'add',
  summary: '`input + alpha * other`.',
  ...sumOrDifference((grad) => grad, resultDType),
});

export const [sub, sub_] = withInPlace({
  name: 'sub',
  summary: '`input - alpha * other`.',
  ...sumOrDifference(
    (grad) => grad.neg(),
    (terms) => {
      const bool = terms.findIndex(({ dtype }) => dtype === 'bool');
      if (bool < 0) return resultDType(terms);
      throw new ShardwiseError(
        'DTYPE',
        `${['input', 'other'][bool]} is bool. Use logicalNot or logicalXor, or cast it to a number.`,
      );
    },
  ),
});

export const [mul, mul_] = withInPlace({
  name: 'mul',
  summary: 'The elementwise product.',
  inputs: ['input', 'other'],
  dtype: resultDType,
  linear: (inputs, _attrs, mayGrow) => [[0], [1]].filter(([i]) => isSafeFactor(inputs[1 - i], mayGrow)),
  saves: { input: ['other'], other: ['input'] },
  vjp: (grad, [input, other]) => [(): Tensor => grad.mul(other), (): Tensor => grad.mul(input)],
  samples: operands(2),
});

export const [neg, neg_] = unary(
  'neg',
  '`-input`.',
  { dtype: numeric, linear: () => [[0]], roundsNothing: true, saves: [], vjp: (grad) => [grad.neg()] },
  { dtype: 'number' },
);

export const [addcmul, addcmul_] = withInPlace({
  name: 'addcmul',
  summary: '`input + value * tensor1 * tensor2`.',
  inputs: ['input', 'tensor1', 'tensor2', 'value?'],
  signatures: ['input, tensor1, tensor2'],
  dtype([input, a, b, value]) {
    requireLone('value', value);
    return numeric([input, a, b]);
  },
  guards: { value: integerInRange },
  saves: { input: [], tensor1: ['tensor2', 'value'], tensor2: ['tensor1', 'value'], value: ['tensor1', 'tensor2'] },
  vjp: (grad, [, a, b, value]) => [
    grad,
    (): Tensor => scaled(grad.mul(b), value),
    (): Tensor => scaled(grad.mul(a), value),
    (): Tensor => grad.mul(a).mul(b),
  ],
  samples: operandsAndCoefficient(3, { dtype: 'number' }),
});

export const [addcdiv, addcdiv_] = withInPlace({
  name: 'addcdiv',
  summary: '`input + value * tensor1 / tensor2`.',
  inputs: ['input', 'tensor1', 'tensor2', 'value?'],
  signatures: ['input, tensor1, tensor2'],
  dtype([input, a, b, value]) {
    requireLone('value', value);
    if (isFloat(a.dtype) || isFloat(b.dtype) || a.scalar || b.scalar) return floating([input, a, b]);
    throw new ShardwiseError(
      'DTYPE',
      `tensor1 is ${a.dtype} and tensor2 is ${b.dtype}. Cast one to a float dtype, or use div and add.`,
    );
  },
  saves: {
    input: [],
    tensor1: ['tensor2', 'value'],
    tensor2: ['tensor1', 'tensor2', 'value'],
    value: ['tensor1', 'tensor2'],
  },
  vjp: (grad, [, a, b, value]) => [
    grad,
    (): Tensor => scaled(grad.div(b), value),
    (): Tensor => scaled(grad.div(b).mul(a).div(b), value).neg(),
    (): Tensor => grad.mul(a).div(b),
  ],
  samples: operandsAndCoefficient(3, { dtype: 'float' }),
});

export const [lerp, lerp_] = withInPlace({
  name: 'lerp',
  summary: '`input + weight * (end - input)`, exact at weights 0 and 1.',
  inputs: ['input', 'end', 'weight'],
  dtype([input, end, weight]) {
    requireAlike(weight.ndim > 0 ? [input, end, weight] : [input, end]);
    return floating([input, end]);
  },
  saves: { input: ['weight'], end: ['weight'], weight: ['input', 'end'] },
  vjp: (grad, [input, end, weight]) => [
    (): Tensor => grad.sub(grad.mul(weight)),
    (): Tensor => grad.mul(weight),
    (): Tensor => grad.mul(end.to(grad.dtype).sub(input.to(grad.dtype))),
  ],
  samples: operands(3, { dtype: 'float' }),
});
