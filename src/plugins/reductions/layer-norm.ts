/** `layerNorm`, and `rmsNorm`, which is the same without centering or bias. */
import * as z from 'zod';
import {
  attr,
  defineOp,
  isFloat,
  range,
  sameItems,
  ShardwiseError,
  show,
  widened,
  type Backward,
  type Draw,
  type DType,
  type Plan,
  type SampleTensor,
  type Shape,
  type Spec,
  type Tensor,
} from '../../kit.js';
import { gradientRule, ledBy } from './led-by.js';
import { floatDType, mostlyFloats } from './reducing.js';
import { overRows } from './rows.js';
import { standardize, standardizeBackward, type Standardizing } from './standardize.js';

interface Trailing {
  readonly normalizedShape: Shape;
}

const normalizedShape = z
  .union([attr.length, attr.shape.min(1, { error: 'Pass the lengths of one or more last dims' })], {
    error: 'Pass the lengths of one or more last dims',
  })
  .transform((lengths) => (typeof lengths === 'number' ? [lengths] : lengths));

function lastDims({ normalizedShape: { length } }: Trailing): number[] {
  return range(length).map((d) => d - length);
}

/** The rounding error of the arithmetic, which is the default `eps` of `rmsNorm`. */
function epsilonOf(dtype: DType): number {
  return dtype === 'float64' ? 2 ** -52 : 2 ** -23;
}

function checkOperands(input: Spec, parameters: readonly (Spec | null)[], { normalizedShape: shape }: Trailing): void {
  floatDType(input);
  if (!sameItems(input.shape.slice(-shape.length), shape)) {
    throw new ShardwiseError(
      'SHAPE',
      `normalizedShape is ${show(shape)}, but input has shape ${show(input.shape)}. Pass the lengths of its last dims.`,
    );
  }
  parameters.forEach((spec, i) => {
    const name = i === 0 ? 'weight' : 'bias';
    if (spec && !sameItems(spec.shape, shape))
      throw new ShardwiseError(
        'SHAPE',
        `${name} has shape ${show(spec.shape)}. Give it the normalizedShape, ${show(shape)}.`,
      );
    if (spec && !isFloat(spec.dtype))
      throw new ShardwiseError('DTYPE', `${name} is ${spec.dtype}. Cast it to input's ${input.dtype}.`);
  });
}

/**
 * The input's gradient and the terms of the weight's. The backward pass adds those up with `sum`, as it does any
 * broadcast gradient, so that over a sharded batch they stay pending.
 */
function gradients(
  grad: Tensor,
  [input, weight]: readonly [Tensor, Tensor | null],
  attrs: Trailing & Standardizing,
  { call, createGraph }: Backward,
): Tensor[] {
  if (!createGraph) return call<Tensor[]>('normalizeBackward', [grad, input, weight], { ...attrs });
  const dims = lastDims(attrs);
  const centered = (x: Tensor): Tensor => (attrs.centers ? x.sub(x.mean(dims, true)) : x);
  const deviation = centered(input.to(widened(input.dtype)));
  const scale = deviation.mul(deviation).mean(dims, true).add(attrs.eps).rsqrt();
  const unit = deviation.mul(scale);
  const wide = grad.to(unit.dtype);
  const weighted = weight ? wide.mul(weight) : wide;
  const stretch = weighted.mul(unit).mean(dims, true);
  return [centered(weighted).sub(unit.mul(stretch)).mul(scale), wide.mul(unit)];
}

/** An input, the lengths of its last dims, and a way to draw its weight or bias. */
function drawOperands(draw: Draw): { input: SampleTensor; shape: Shape; parameter: () => SampleTensor | null } {
  const input = draw.tensor({ shape: { minDims: 1 }, dtype: mostlyFloats(draw) });
  const shape = input.shape.slice(-draw.pick([1, 1, 2, 3]));
  const dtype = draw.bool() ? widened(input.dtype) : input.dtype;
  return { input, shape, parameter: () => (draw.int(0, 3) > 0 ? draw.tensor({ shape, dtype }) : null) };
}

export const layerNorm = defineOp({
  name: 'layerNorm',
  summary: 'Gives the last dims mean 0 and variance 1, then multiplies by `weight` and adds `bias`.',
  inputs: ['input', 'weight?', 'bias?'],
  attrs: { normalizedShape, eps: attr.number.default(1e-5) },
  signatures: ['input, normalizedShape, weight, bias, eps'],
  tolerance: { epsilons: 64 },

  infer_layout([input, weight, bias], attrs): Plan[] {
    checkOperands(input, [weight, bias], attrs);
    const { dtype } = weight ?? bias ?? input;
    if ((dtype === input.dtype || dtype === widened(input.dtype)) && (!bias || bias.dtype === dtype))
      return ledBy(0, [input, weight, bias], [input.dtype]);
    throw new ShardwiseError(
      'DTYPE',
      `input is ${input.dtype}, weight is ${weight?.dtype ?? 'absent'} and bias is ${bias?.dtype ?? 'absent'}. ` +
        'Give them one dtype, or make both weight and bias float32 for a 16-bit input.',
    );
  },

  ...overRows<Trailing & { eps: number }, readonly ['input', 'weight?', 'bias?']>(lastDims, (rows, inputs, { eps }) =>
    standardize(rows, inputs, { eps, centers: true }),
  ),

  saves: { input: ['input', 'weight'], weight: ['input', 'weight'], bias: [] },
  vjp(grad, [input, weight, bias], { normalizedShape, eps }, backward) {
    const { needs } = backward;
    const [ofInput, ofWeight] =
      needs[0] || needs[1] ? gradients(grad, [input, weight], { normalizedShape, eps, centers: true }, backward) : [];
    return [ofInput, weight && ofWeight, bias && ((): Tensor => grad.to(bias.dtype))];
  },

  samples(draw) {
    const { input, shape, parameter } = drawOperands(draw);
    return {
      inputs: [input, parameter(), parameter()],
      attrs: { normalizedShape: shape, eps: draw.pick([1e-5, 0.5]) },
    };
  },
});

export const rmsNorm = defineOp({
  name: 'rmsNorm',
  summary:
    'Divides the last dims by their root mean square, then multiplies by `weight`. ' +
    '`eps` is by default the epsilon of float32, or of float64 for such an input.',
  inputs: ['input', 'weight?'],
  attrs: { normalizedShape, eps: attr.number.nullish() },
  signatures: ['input, normalizedShape, weight, eps'],
  tolerance: { epsilons: 64 },

  infer_layout([input, weight], attrs): Plan[] {
    checkOperands(input, [weight], attrs);
    return ledBy(0, [input, weight], [input.dtype]);
  },

  ...overRows<Trailing & { eps: number | null | undefined }, readonly ['input', 'weight?']>(
    lastDims,
    (rows, [input, weight], { eps }) =>
      standardize(rows, [input, weight, null], { eps: eps ?? epsilonOf(input.dtype), centers: false }),
  ),

  saves: ['input', 'weight'],
  vjp(grad, [input, weight], { normalizedShape, eps }, backward) {
    const attrs = { normalizedShape, eps: eps ?? epsilonOf(input.dtype), centers: false };
    const [ofInput, ofWeight] = gradients(grad, [input, weight], attrs, backward);
    return [ofInput, weight && ofWeight];
  },

  samples(draw) {
    const { input, shape, parameter } = drawOperands(draw);
    return { inputs: [input, parameter()], attrs: { normalizedShape: shape, eps: draw.pick([undefined, 1e-5, 0.5]) } };
  },
});

export const normalizeBackward = defineOp({
  name: 'normalizeBackward',
  hidden: true,
  inputs: ['grad', 'input', 'weight?'],
  attrs: { normalizedShape, eps: attr.number, centers: attr.bool },
  tolerance: { epsilons: 256 },

  infer_layout([grad, input, weight], attrs): Plan[] {
    checkOperands(input, [weight], attrs);
    return gradientRule([grad, input, weight], [input.dtype, (weight ?? input).dtype]);
  },

  ...overRows<Trailing & Standardizing, readonly ['grad', 'input', 'weight?']>(lastDims, standardizeBackward),

  samples(draw) {
    const { input, shape, parameter } = drawOperands(draw);
    return {
      inputs: [draw.tensor({ shape: input.shape, dtype: input.dtype }), input, parameter()],
      attrs: { normalizedShape: shape, eps: 0.5, centers: draw.bool() },
    };
  },
});
