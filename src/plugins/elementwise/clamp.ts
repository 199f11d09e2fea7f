/** Ops that hold values within bounds. */
import * as z from 'zod';
import { isFloat, resultDType, ShardwiseError, type Gradient, type Tensor } from '../../kit.js';
import { numeric } from './dtypes.js';
import { greatestFloat, inRange } from './guards.js';
import { pointwise, withInPlace, type Pointwise } from './pointwise.js';
import { drawOperands, operands } from './samples.js';

function extreme(name: string, summary: string, loses: 'lt' | 'gt'): Pointwise<readonly ['input', 'other']> {
  const share = (grad: Tensor, own: Tensor, rival: Tensor): Tensor =>
    grad.sub(grad.maskedFill(own.ne(rival), 0), { alpha: 0.5 }).maskedFill(own[loses](rival), 0);
  return {
    name,
    summary: `${summary} NaN wins, and a tie splits the gradient.`,
    inputs: ['input', 'other'],
    dtype: resultDType,
    saves: ['input', 'other'],
    vjp: (grad, [input, other]) => [(): Tensor => share(grad, input, other), (): Tensor => share(grad, other, input)],
    samples: operands(2),
  };
}

export const maximum = pointwise(extreme('maximum', 'The greater of each pair.', 'lt'));
export const minimum = pointwise(extreme('minimum', 'The lesser of each pair.', 'gt'));

/** The gradient where every one of the conditions that are given holds, and 0 elsewhere. */
function gated(grad: Tensor, ...conditions: (Tensor | null)[]): Tensor {
  const open = conditions.filter((condition) => condition !== null).reduce((a, b) => a.logicalAnd(b));
  return grad.maskedFill(open.logicalNot(), 0);
}

export const [clamp, clamp_] = withInPlace({
  name: 'clamp',
  summary: '`input` held between `min` and `max`, of which one may be absent. Where they cross, `max` wins.',
  inputs: ['input', 'min?', 'max?'],
  dtype(inputs) {
    if (inputs[1] || inputs[2]) return numeric(inputs);
    throw new ShardwiseError('INVALID_ARGUMENT', 'min and max are both missing. Pass at least one.');
  },
  native: (_attrs, _dtype, [, min, max]) => [!max ? 'clampMin' : !min ? 'clampMax' : 'clamp'],
  guards: { min: inRange, max: inRange },
  saves: ['input', 'min', 'max'],
  vjp: (grad, [input, min, max]) => [
    (): Tensor => gated(grad, min && input.ge(min), max && input.le(max)),
    (): Tensor => gated(grad, input.lt(min!), max && min!.le(max)),
    (): Tensor => gated(grad, min ? input.gt(max!).logicalOr(min.gt(max!)) : input.gt(max!)),
  ],
  samples(draw) {
    const [input, min, max] = drawOperands(draw, 3, { dtype: 'number' });
    return { inputs: [input, draw.int(0, 4) < 4 ? min : null, draw.int(0, 4) < 4 ? max : null] };
  },
});

function oneSided<const Bound extends 'min' | 'max'>(
  name: string,
  summary: string,
  bound: Bound,
): Pointwise<readonly ['input', Bound]> {
  const [inside, outside] = bound === 'min' ? (['ge', 'lt'] as const) : (['le', 'gt'] as const);
  return {
    name,
    summary,
    inputs: ['input', bound],
    dtype: numeric,
    guards: { [bound]: inRange },
    saves: ['input', bound],
    vjp(grad, inputs): Gradient[] {
      const [input, limit] = inputs as readonly Tensor[];
      return [(): Tensor => gated(grad, input[inside](limit)), (): Tensor => gated(grad, input[outside](limit))];
    },
    samples: operands(2, { dtype: 'number' }),
  };
}

export const [clampMin, clampMin_] = withInPlace(oneSided('clampMin', '`input`, raised to at least `min`.', 'min'));
export const [clampMax, clampMax_] = withInPlace(oneSided('clampMax', '`input`, lowered to at most `max`.', 'max'));

const anyNumber = z
  .custom<number>((value) => typeof value === 'number', { error: 'Pass a number' })
  .meta({ type: 'number' });

export const [nanToNum, nanToNum_] = withInPlace({
  name: 'nanToNum',
  summary: "Replaces NaN and the infinities; by default with 0 and the dtype's greatest and least finite values.",
  inputs: ['input'],
  attrs: { nan: anyNumber.default(0), posinf: anyNumber.nullish(), neginf: anyNumber.nullish() },
  dtype: resultDType,
  native: ({ nan, posinf, neginf }, dtype) =>
    isFloat(dtype) ? ['nanToNum', nan, posinf ?? greatestFloat(dtype), neginf ?? -greatestFloat(dtype)] : ['copy'],
  saves: ['input'],
  vjp: (grad, [input]) => [gated(grad, input.isfinite())],
  samples: (draw) => ({
    inputs: drawOperands(draw, 1, { dtype: 'float' }),
    attrs: {
      nan: draw.pick([undefined, 3]),
      posinf: draw.pick([undefined, 7, Infinity]),
      neginf: draw.pick([undefined, -7]),
    },
  }),
});
