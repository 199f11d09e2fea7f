/** Activation functions. */
import { attr, isFloat, ShardwiseError, type DType, type Tensor } from '../../kit.js';
import { floating, numeric } from './dtypes.js';
import { overflows } from './guards.js';
import { pointwise, withInPlace, type Pointwise } from './pointwise.js';
import { drawOperands } from './samples.js';
import { fromInput, unary } from './unary.js';

const MODEST = { min: -8, max: 8 };
const FLOAT = { dtype: 'float' } as const;

/** A gradient from a hidden op of `fused.ts`. */
function fused(name: string, saved: 'input' | 'output'): Pick<Pointwise<readonly ['input']>, 'vjp' | 'saves'> {
  return {
    saves: [saved],
    vjp: (grad, [input], _attrs, { call, output }) => [call(name, [grad, saved === 'input' ? input : output])],
  };
}

/** The gradient strictly between two bounds, and 0 elsewhere. */
function between(grad: Tensor, x: Tensor, least: number, most: number): Tensor {
  return grad.maskedFill(x.le(least).logicalOr(x.ge(most)), 0);
}

export const [relu, relu_] = unary(
  'relu',
  '`max(input, 0)`.',
  { dtype: numeric, ...fused('reluBackward', 'output') },
  { dtype: 'number' },
);
export const [sigmoid, sigmoid_] = unary(
  'sigmoid',
  '`1 / (1 + exp(-input))`.',
  fused('sigmoidBackward', 'output'),
  MODEST,
);
export const [tanh, tanh_] = unary('tanh', 'The hyperbolic tangent.', fused('tanhBackward', 'output'), MODEST);
export const [silu, silu_] = unary(
  'silu',
  '`input * sigmoid(input)`.',
  { dtype: floating, ...fused('siluBackward', 'input') },
  MODEST,
);

export const gelu = pointwise({
  name: 'gelu',
  summary: "`input` times the standard normal distribution function at it, or that function's `'tanh'` approximation.",
  inputs: ['input'],
  attrs: { approximate: attr.oneOf('none', 'tanh').default('none') },
  dtype: floating,
  native: ({ approximate }) => [approximate === 'tanh' ? 'geluTanh' : 'gelu'],
  saves: ['input'],
  vjp: (grad, [input], { approximate }, { call }) => [
    call(approximate === 'tanh' ? 'geluTanhBackward' : 'geluBackward', [grad, input]),
  ],
  samples: (draw) => ({ inputs: drawOperands(draw, 1, FLOAT), attrs: { approximate: draw.pick(['none', 'tanh']) } }),
});

export const [leakyRelu, leakyRelu_] = withInPlace({
  name: 'leakyRelu',
  summary: '`input` above 0, and `negativeSlope * input` elsewhere.',
  inputs: ['input'],
  attrs: { negativeSlope: attr.number.default(0.01) },
  dtype: floating,
  native: ({ negativeSlope }) => ['leakyRelu', negativeSlope],
  saves: ['input'],
  vjp: (grad, [x], { negativeSlope }, { call }) => [call('where', [x.gt(0), grad, grad.mul(negativeSlope)])],
  samples: (draw) => ({
    inputs: drawOperands(draw, 1, FLOAT),
    attrs: { negativeSlope: draw.pick([undefined, 0.2, -2]) },
  }),
});

export const [elu, elu_] = withInPlace({
  name: 'elu',
  summary: '`input` above 0, and `alpha * (exp(input) - 1)` elsewhere.',
  inputs: ['input'],
  attrs: { alpha: attr.number.default(1) },
  dtype: floating,
  native: ({ alpha }) => ['elu', alpha],
  saves: ['input'],
  vjp: (grad, [x], { alpha }) => [grad.mul(x.clampMax(0).exp().mul(alpha).maskedFill(x.gt(0), 1))],
  samples: (draw) => ({ inputs: drawOperands(draw, 1, FLOAT), attrs: { alpha: draw.pick([undefined, 0.3, -2]) } }),
});

export const softplus = pointwise({
  name: 'softplus',
  summary: '`log(1 + exp(beta * input)) / beta`, and `input` itself where `beta * input` is over `threshold`.',
  inputs: ['input'],
  attrs: { beta: attr.number.default(1), threshold: attr.number.default(20) },
  dtype: floating,
  native: ({ beta, threshold }) => ['softplus', beta, threshold],
  saves: ['input'],
  vjp(grad, [x], { beta, threshold }) {
    const scaled = x.mul(beta);
    return [grad.mul(scaled.sigmoid().maskedFill(scaled.gt(threshold), 1))];
  },
  samples: (draw) => ({
    inputs: drawOperands(draw, 1, FLOAT),
    attrs: { beta: draw.pick([undefined, 2, -0.5]), threshold: draw.pick([undefined, 1.3]) },
  }),
});

export const [logSigmoid] = unary(
  'logSigmoid',
  '`log(sigmoid(input))`, precise in both tails.',
  { dtype: floating, ...fromInput((grad, x) => grad.mul(x.neg().sigmoid())) },
  MODEST,
);

function mishGradient(grad: Tensor, x: Tensor): Tensor {
  const gate = x.softplus().tanh();
  return grad.mul(gate.addcmul(x.mul(x.sigmoid()), gate.square().sub(1), { value: -1 }));
}

export const [mish, mish_] = unary(
  'mish',
  '`input * tanh(softplus(input))`.',
  { dtype: floating, ...fromInput(mishGradient) },
  MODEST,
);

function checkBounds(dtype: DType, minVal: number, maxVal: number): void {
  if (minVal > maxVal)
    throw new ShardwiseError('INVALID_ARGUMENT', `minVal is ${minVal}, which is over maxVal, ${maxVal}. Swap them.`);
  if (isFloat(dtype) || !(overflows(minVal, dtype) || overflows(maxVal, dtype) || (dtype === 'uint8' && minVal < 0)))
    return;
  throw new ShardwiseError(
    'DTYPE',
    `minVal is ${minVal} and maxVal is ${maxVal}, but input is ${dtype}. Pass bounds that it can hold.`,
  );
}

export const [hardtanh, hardtanh_] = withInPlace({
  name: 'hardtanh',
  summary: '`input` held between `minVal` and `maxVal`, with no gradient at the bounds.',
  inputs: ['input'],
  attrs: { minVal: attr.number.default(-1), maxVal: attr.number.default(1) },
  dtype(inputs, { minVal, maxVal }) {
    const dtype = numeric(inputs);
    checkBounds(dtype, minVal, maxVal);
    return dtype;
  },
  native: ({ minVal, maxVal }) => ['hardtanh', minVal, maxVal],
  saves: ['input'],
  vjp: (grad, [x], { minVal, maxVal }) => [between(grad, x, minVal, maxVal)],
  samples: (draw) => ({
    inputs: drawOperands(draw, 1, { dtype: 'number' }),
    attrs: { minVal: draw.pick([undefined, 0, -2.5, 2]), maxVal: draw.pick([3.5, undefined]) },
  }),
});

export const [relu6, relu6_] = unary(
  'relu6',
  '`input` held between 0 and 6.',
  { dtype: numeric, native: () => ['hardtanh', 0, 6], ...fromInput((grad, x) => between(grad, x, 0, 6)) },
  { dtype: 'number' },
);

export const [hardsigmoid, hardsigmoid_] = unary(
  'hardsigmoid',
  '`relu6(input + 3) / 6`.',
  { dtype: floating, ...fromInput((grad, x) => between(grad, x, -3, 3).div(6)) },
  MODEST,
);

export const [hardswish, hardswish_] = unary(
  'hardswish',
  '`input * hardsigmoid(input)`.',
  {
    dtype: floating,
    ...fromInput((grad, x) => grad.mul(x.div(3).add(0.5).maskedFill(x.le(-3), 0).maskedFill(x.ge(3), 1))),
  },
  MODEST,
);
