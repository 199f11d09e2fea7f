/** Along a sharded dim the ranks share each row's maximum and sum, and going backward one sum. */
import {
  attr,
  defineOp,
  local,
  wrapDim,
  type AnyOp,
  type LocalArray,
  type Plan,
  type Program,
  type Tensor,
} from '../../kit.js';
import { gradientRule } from './led-by.js';
import { floatDType, mostlyFloats } from './reducing.js';
import { byDim, mapped, overRows, rescale, type Rows } from './rows.js';

/** What tells softmax from its logarithm. */
interface Kind {
  readonly name: 'softmax' | 'logSoftmax';
  readonly summary: string;
  /** What the last step takes, from each row's sum of exponentials. */
  normalizer(totals: LocalArray): LocalArray;
  /** What the last step of the gradient takes. */
  gradientTotals(rows: Rows, grad: LocalArray, output: LocalArray): Program<LocalArray>;
  /** The gradient in ordinary ops, which can be differentiated again. */
  gradient(grad: Tensor, output: Tensor, dim: number): Tensor;
}

const PLAIN: Kind = {
  name: 'softmax',
  summary: 'Exponentials, scaled to sum to 1 along a dim.',
  normalizer: (totals) => rescale(totals, { exponent: -1 }),
  gradientTotals: (rows, grad, output) => rows.total('sumProducts', [grad, output]),
  gradient: (grad, output, dim) => output.mul(grad.sub(grad.mul(output).sum(dim, true))),
};

const LOGARITHMIC: Kind = {
  name: 'logSoftmax',
  summary: 'The logarithm of `softmax`, without its underflow.',
  normalizer: (totals) => mapped('shiftedLog', [totals, local.scalar(totals.device, 0, 'float64')], 'float64'),
  gradientTotals: (rows, grad) => rows.total('sum', [grad]),
  gradient: (grad, output, dim) => grad.sub(output.exp().mul(grad.sum(dim, true))),
};

function* normalized({ name, normalizer }: Kind, rows: Rows, input: LocalArray): Program<LocalArray> {
  if (rows.fuses(input)) return mapped(`${name}Rows`, [input], input.dtype, [rows.dims[0]]);
  const top = yield* rows.extreme('max', input);
  return mapped(name, [input, top, normalizer(yield* rows.totalAbout('sumExponentials', input, top))], input.dtype);
}

/** This rank's part of the softmax of the rows, as a new array of the input's dtype. */
export function softmaxOf(rows: Rows, input: LocalArray): Program<LocalArray> {
  return normalized(PLAIN, rows, input);
}

function forward(kind: Kind): AnyOp {
  const { name, summary, gradient } = kind;
  const backward = `${name}Backward`;
  return defineOp({
    name,
    summary,
    inputs: ['input'],
    attrs: { dim: attr.int, dtype: attr.dtype.optional() },
    tolerance: { epsilons: 16 },

    infer_layout([input], { dim, dtype }): Plan[] {
      wrapDim(dim, input.ndim);
      return [{ inputs: [input], outputs: [{ ...input, dtype: floatDType(input, dtype) }] }];
    },

    ...overRows(byDim, (rows, [given]) => normalized(kind, rows, given.to(rows.dtype))),

    saves: ['output'],
    vjp: (grad, _inputs, { dim }, { output, call, createGraph }) => [
      createGraph ? gradient(grad, output, dim) : call(backward, [grad, output], { dim }),
    ],

    samples(draw) {
      const dtype = draw.int(0, 3) === 3 ? draw.dtype(mostlyFloats(draw)) : undefined;
      const input = draw.tensor({ dtype: dtype ? 'all' : mostlyFloats(draw) });
      return { inputs: [input], attrs: { dim: draw.dim(input.shape.length), dtype } };
    },
  });
}

function fusedGradient(kind: Kind): AnyOp {
  const name = `${kind.name}Backward` as const;
  return defineOp({
    name,
    hidden: true,
    inputs: ['grad', 'result'],
    attrs: { dim: attr.int },
    tolerance: { epsilons: 64 },

    infer_layout([grad, result], { dim }): Plan[] {
      wrapDim(dim, result.ndim);
      return gradientRule([grad, result], [floatDType(result)]);
    },

    ...overRows<{ dim: number }, readonly ['grad', 'result']>(byDim, function* (rows, [grad, result]) {
      if (rows.fuses(grad)) return mapped(`${name}Rows`, [grad, result], rows.dtype, [rows.dims[0]]);
      return mapped(name, [grad, result, yield* kind.gradientTotals(rows, grad, result)], rows.dtype);
    }),

    samples(draw) {
      const grad = draw.tensor({ dtype: 'float' });
      const result = draw.tensor({ shape: grad.shape, dtype: grad.dtype, min: -1, max: 1 });
      return { inputs: [grad, result], attrs: { dim: draw.dim(grad.shape.length) } };
    },
  });
}

export const softmax = forward(PLAIN);
export const logSoftmax = forward(LOGARITHMIC);
export const softmaxBackward = fusedGradient(PLAIN);
export const logSoftmaxBackward = fusedGradient(LOGARITHMIC);
