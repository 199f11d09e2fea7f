/**
 * Each row's loss against a class index, and that class's weight. The scores stay where they are: ranks that share a
 * row exchange its maximum and two sums. The losses of 16-bit scores are float32, so that their sum is rounded once.
 */
import { defineOp, type AnyOp, type Backward, type Gradient, type Plan } from '../../core/op.js';
import { planFactors } from '../../core/rules/factors.js';
import type { Tensor } from '../../core/tensor.js';
import { widened, type DType } from '../../dtype.js';
import { range } from '../../layout/shape.js';
import type { Spec } from '../../layout/spec.js';
import type { LocalArray } from '../../local/array.js';
import * as local from '../../local/index.js';
import { overRows } from '../reductions/rows.js';
import { gradientLayout } from '../reductions/spread.js';
import {
  badTarget,
  byClass,
  classDimOf,
  Classes,
  classSample,
  perClassShape,
  requireTargets,
  rowDimsOf,
  TARGETING,
  type Targeting,
} from './classes.js';

type Inputs = readonly [Tensor, Tensor, Tensor | null];

/** What tells logits from log-probabilities. */
interface Kind {
  readonly name: string;
  readonly saves: Readonly<Record<string, readonly string[]>>;
  /** Whether the scores have yet to be normalized. */
  readonly logits: boolean;
  logProbabilities(input: Tensor): Tensor;
  gradient(grad: Tensor, inputs: Inputs, attrs: Targeting, backward: Backward): Tensor;
}

/** The gradient with respect to the log-probabilities. */
function slopes(grad: Tensor, [input, target, weight]: Inputs, attrs: Targeting, { call }: Backward): Tensor {
  const { shape } = input;
  const spread = call('targetSpread', [grad, target], { ...attrs, shape, layout: gradientLayout(input, grad) });
  return weight ? spread.mul(weight.reshape(perClassShape(shape))) : spread;
}

const LOG_PROBABILITIES: Kind = {
  name: 'nllRows',
  saves: { input: ['target', 'weight'], weight: ['input', 'target'] },
  logits: false,
  logProbabilities: (input) => input,
  gradient: slopes,
};

const LOGITS: Kind = {
  name: 'crossEntropyRows',
  saves: { input: ['input', 'target', 'weight'], weight: ['input', 'target'] },
  logits: true,
  logProbabilities: (input) => input.logSoftmax(classDimOf(input.ndim), { dtype: widened(input.dtype) }),
  gradient(grad, inputs, attrs, backward) {
    const [input, target, weight] = inputs;
    if (!backward.createGraph)
      return backward.call('crossEntropyBackward', [input, grad, target, weight], { ...attrs });
    const [dim, given] = [classDimOf(input.ndim), slopes(grad, inputs, attrs, backward)];
    return given.sub(input.softmax(dim, { dtype: grad.dtype }).mul(given.sum(dim, true)));
  },
};

/** Without `reduce`, each rank has whole rows. */
function plansFor([input, target, weight]: readonly [Spec, Spec, Spec | null], reduce?: 'expansion'): Plan[] {
  requireTargets(input, target, weight);
  const output = { dims: rowDimsOf(input.ndim), dtype: widened(input.dtype) };
  return planFactors([input, target, weight], {
    inputs: [range(input.ndim), output.dims, [null]],
    outputs: [output, output],
    reduce,
    keep: 0,
  });
}

function rowLosses({ name, saves, logits, logProbabilities, gradient }: Kind): AnyOp {
  return defineOp({
    name,
    hidden: true,
    inputs: ['input', 'target', 'weight?'],
    attrs: TARGETING,
    tolerance: { epsilons: 16 },

    infer_layout: (inputs) => plansFor(inputs, 'expansion'),

    checks: () => [1],
    check: ([, target], { ignoreIndex }, { inputs }) => badTarget(target, inputs[1], inputs[0], ignoreIndex),

    ...overRows<Targeting, readonly ['input', 'target', 'weight?']>(byClass, function* (rows, inputs, attrs) {
      const { device, inputs: placements, outputs } = rows.site;
      const input = inputs[0].to(rows.dtype);
      const { rowShape, targets, weights, scalars } = new Classes(placements[0], inputs[1], inputs[2], attrs);
      const [own, results] = [0, 1].map(() => local.empty(device, [2, ...rowShape], 'float64'));
      const halves = (pair: LocalArray): LocalArray[] => [pair.select(0, 0), pair.select(0, 1)];
      const uniform = (value: number, dtype: DType): LocalArray => local.scalar(device, value, dtype).expand(rowShape);
      const top = logits ? yield* rows.extreme('max', input) : uniform(0, input.dtype);
      device.run('classGaps', [own.select(0, 0), input, top, targets, weights], scalars);
      if (logits) device.run('sumExponentials', [own.select(0, 1), input, top], rows.dims);
      const sums = logits
        ? halves(yield* rows.join(own, 'sum'))
        : [yield* rows.join(own.select(0, 0), 'sum'), uniform(1, 'float64')];
      device.run('classLosses', [...halves(results), ...sums, targets, weights], scalars);
      return halves(results).map((half) => half.clone(rows.dtype).reshape(outputs[0].shape));
    }),

    exact: { infer_layout: (inputs) => plansFor(inputs) },

    saves,
    vjp(grad, inputs, { ignoreIndex, labelSmoothing }, backward): Gradient[] {
      const [input, target] = inputs;
      const attrs = { ignoreIndex, labelSmoothing };
      const ofWeight = (): Tensor => {
        const unweighted = slopes(grad, [input, target, null], attrs, backward);
        const counted = slopes(backward.grads[1]!, [input, target, null], { ...attrs, labelSmoothing: 0 }, backward);
        const terms = unweighted.mul(logProbabilities(input)).sub(counted);
        return input.ndim === 1 ? terms : terms.sum(rowDimsOf(input.ndim));
      };
      return [(): Tensor => gradient(grad, inputs, attrs, backward), null, ofWeight];
    },

    samples(draw) {
      const { input, target, weight, attrs } = classSample(draw);
      return { inputs: [input, target, weight], attrs: { ...attrs } };
    },
  });
}

export const nllRows = rowLosses(LOG_PROBABILITIES);
export const crossEntropyRows = rowLosses(LOGITS);
