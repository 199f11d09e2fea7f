/** Holds a standalone gradient to finite differences, in float64. */
import type { SampleTensor } from '../core/draw.js';
import type { Tensor } from '../core/tensor.js';
import { show } from '../errors.js';
import { unravel } from '../layout/shape.js';
import type { Runtime } from '../runtime/runtime.js';
import { asRefusal } from './attempt.js';
import type { Random } from './choices.js';
import { Finding } from './compare.js';
import { derivativeOf, evaluate, noiseLike, numbersOf, type Mapping } from './mapping.js';

const STEP = 1e-6;
/** How far a difference may be from the gradient. */
const SLACK = 1e-4;
const JITTER = 0.02;

/** In float64, and a little off the ties and zeros at which there is no derivative. */
export function jittered({ shape, values }: SampleTensor, random: Random): SampleTensor {
  return { shape, dtype: 'float64', values: values.map((value) => (value as number) + JITTER * (0.1 + random())) };
}

const dot = (a: readonly number[], b: ArrayLike<unknown>): number =>
  a.reduce((sum, value, i) => sum + value * Number(b[i]), 0);

/** Returns the mapping's derivative, or undefined if nothing could be compared: it is not finite, or not in float64. */
export function expectTrueGradient(lab: Runtime, mapping: Mapping, random: Random): Mapping | undefined {
  const point = mapping.args.map(({ sample }) => sample);
  const resultsAt = (values: readonly SampleTensor[]): Tensor[] | undefined => {
    try {
      return evaluate(lab, mapping, false, values);
    } catch (error) {
      asRefusal(error);
      return undefined;
    }
  };
  const outputs = resultsAt(point);
  if (!outputs?.every(({ dtype }) => dtype === 'float64')) return undefined;
  const derivative = derivativeOf(lab, mapping, outputs, random);
  const weighted = (results: readonly Tensor[] | undefined): number =>
    results?.reduce(
      (sum, result, k) => sum + dot(numbersOf(result), derivative.args[point.length + k].sample.values),
      0,
    ) ?? NaN;
  const center = weighted(outputs);
  if (!Number.isFinite(center)) return undefined;
  const grads = evaluate(lab, derivative, false).map(numbersOf);

  /** Undefined where the two one-sided slopes differ: at a kink, or where rounding swamps them. */
  const slope = (direction: (i: number, k: number) => number): number | undefined => {
    const [ahead, behind] = [STEP, -STEP].map((step) => {
      const moved = point.map((sample, i) => ({
        ...sample,
        values: sample.values.map((value, k) => (value as number) + step * direction(i, k)),
      }));
      return (weighted(resultsAt(moved)) - center) / step;
    });
    const rounding = (1e-14 * Math.abs(center)) / STEP;
    return Math.abs(ahead - behind) + rounding <= SLACK * (1 + Math.abs(ahead)) ? (ahead + behind) / 2 : undefined;
  };
  const differs = (analytic: number, numeric: number | undefined): boolean =>
    numeric !== undefined && !(Math.abs(analytic - numeric) <= 2 * SLACK * (1 + Math.abs(numeric)));

  // One random direction shows whether anything is wrong. Only then is each element tried.
  const noise = point.map((sample) => noiseLike(sample, random).values as number[]);
  const along = slope((i, k) => noise[i][k]);
  if (!differs(dot(grads.flat(), noise.flat()), along)) return along === undefined ? undefined : derivative;
  grads.forEach((grad, input) =>
    grad.forEach((analytic, position) => {
      const numeric = slope((i, k) => Number(i === input && k === position));
      if (!differs(analytic, numeric)) return;
      const near = derivative.args.map(
        ({ name, sample }) =>
          `${name} = ${show(sample.values.map((value) => Number((value as number).toPrecision(4))))}`,
      );
      throw new Finding(
        'gradient',
        `${mapping.order} for ${mapping.args[input].name}${show(unravel(position, point[input].shape))} is ${analytic}, but finite differences give ${numeric}. That is in float64, with ${near.join(', ')}.`,
      );
    }),
  );
  return derivative;
}
