/** Two passes in float64, the second over deviations from the mean, so that a large mean costs no digits. */
import { attr, reductionRule, type DistributedOp, type Shape, type Tensor } from '../../kit.js';
import { countOf, floatDType, mostlyFloats, REDUCING, reductionSample, type Reducing } from './reducing.js';
import { byDim, overRows, rescale } from './rows.js';
import { aligned } from './spread.js';

interface Correcting extends Reducing {
  readonly correction: number;
}

type Dispersion = DistributedOp<Correcting, readonly ['input']>;

/** The degrees of freedom. No elements have none, whatever the correction. */
function freedomOf(shape: Shape, attrs: Correcting): number {
  const count = countOf(shape, attrs);
  return count && Math.max(count - attrs.correction, 0);
}

/** Half the derivative of the variance. */
function halfSlope(input: Tensor, attrs: Correcting): Tensor {
  return input.sub(input.mean(attrs.dim, true)).div(freedomOf(input.shape, attrs));
}

function dispersion(name: string, what: string, exponent: number): Dispersion {
  return {
    name,
    summary: `The ${what} over some dims, or over all. The sum of squares is divided by the count less \`correction\`.`,
    inputs: ['input'],
    attrs: { ...REDUCING, correction: attr.number.default(1) },
    signatures: ['input, dim'],
    tolerance: { epsilons: 64 },

    infer_layout: ([input], attrs) => reductionRule(input, { ...attrs, reduce: 'expansion', dtype: floatDType(input) }),

    ...overRows(byDim, function* (rows, [input], attrs: Correcting) {
      const mean = rescale(yield* rows.total('sumWide', [input]), { divisor: rows.count });
      const squares = yield* rows.totalAbout('sumSquaredDeviationsWide', input, mean);
      return rescale(squares, { divisor: freedomOf(rows.site.inputs[0].globalShape, attrs), exponent }, rows.dtype);
    }),

    samples: (draw) =>
      reductionSample(draw, draw.tensor({ dtype: mostlyFloats(draw) }), { correction: draw.pick([1, 0, 1, 2, 0.5]) }),
  };
}

export const variance: Dispersion = {
  ...dispersion('var', 'variance', 1),
  saves: ['input'],
  vjp: (grad, [input], attrs) => [aligned(grad, input, attrs).mul(2).mul(halfSlope(input, attrs))],
};

export const std: Dispersion = {
  ...dispersion('std', 'standard deviation', 0.5),
  vjp(grad, [input], attrs, { output, call }) {
    if (input.numel() === 0) return [];
    const isFlat = output.eq(0);
    const scaled = call('where', [isFlat, 0, grad.div(call('where', [isFlat, 1, output]))]);
    return [aligned(scaled, input, attrs).mul(halfSlope(input, attrs))];
  },
};
