/** First and second derivatives: sharded against standalone, and standalone against finite differences. */
import type { Dispatcher } from '../core/dispatcher.js';
import type { SampleTensor } from '../core/draw.js';
import type { Operand } from '../core/op.js';
import type { Tensor } from '../core/tensor.js';
import { isFloat, isShortFloat, type DType } from '../dtype.js';
import { show } from '../errors.js';
import { range, sizeOf, unravel } from '../layout/shape.js';
import { drawLayout, type Arrangement } from './arrangement.js';
import { asRefusal, restart } from './attempt.js';
import { held, isSampleTensor, type Case, type Subject } from './case.js';
import { Chooser, seeded, type Random } from './choices.js';
import { epsilonOf, expectValue, Finding, valueOf } from './compare.js';
import { place } from './place.js';

/** The step of a finite difference, and how far its result may be from a float64 gradient. */
const STEP = 1e-6;
const DIFFERENCE_SLACK = 1e-4;
/** Inputs are moved by up to this, off the ties and zeros at which there is no derivative. */
const JITTER = 0.02;

/** A differentiable function of some float tensors. */
interface Mapping {
  readonly args: readonly { readonly name: string; readonly sample: SampleTensor; readonly arrangement: Arrangement }[];
  /** In words, what its gradient is. */
  readonly order: string;
  apply(leaves: readonly Tensor[], sharded: boolean): Tensor[];
}

function noiseLike({ shape, dtype }: Pick<SampleTensor, 'shape' | 'dtype'>, random: Random): SampleTensor {
  return { shape, dtype, values: range(sizeOf(shape)).map(() => (random() < 0.5 ? -1 : 1) * (0.25 + random())) };
}

/** The op as a function of its float tensors. */
function mappingOf({ entry, lab }: Subject, { inputs, attrs, arrangements, seed }: Case): Mapping {
  const floats = [...inputs.keys()].filter((i) => isSampleTensor(inputs[i]) && isFloat(inputs[i].dtype));
  const { layout: _layout, ...unpinned } = attrs;
  return {
    order: 'the gradient',
    args: floats.map((i) => ({
      name: entry.inputName(i),
      sample: inputs[i] as SampleTensor,
      arrangement: arrangements[i],
    })),
    apply(leaves, sharded): Tensor[] {
      const operands = inputs.map((input, i): Operand => {
        if (!isSampleTensor(input)) return input;
        const leaf = leaves[floats.indexOf(i)] as Tensor | undefined;
        // A leaf may not be written in place.
        if (leaf) return i === 0 && entry.header.inPlace ? leaf.copyAs('checkOp', leaf.ready().spec) : leaf;
        return place(lab, input, sharded ? arrangements[i] : { striding: arrangements[i].striding }).tensor;
      });
      restart(lab, seed);
      return [lab.call(entry.name, operands, sharded ? attrs : unpinned)].flat().filter(({ dtype }) => isFloat(dtype));
    },
  };
}

function leavesOf(lab: Dispatcher, { args }: Mapping, sharded: boolean, values?: readonly SampleTensor[]): Tensor[] {
  return args.map(({ sample, arrangement }, i) =>
    place(
      lab,
      values?.[i] ?? sample,
      sharded ? arrangement : { striding: arrangement.striding },
    ).tensor.requiresGrad_(),
  );
}

/** The gradient of a mapping, as a mapping of its arguments and of the weights on its outputs. */
function derivativeOf(lab: Dispatcher, mapping: Mapping, sample: Case, random: Random, createGraph: boolean): Mapping {
  const count = mapping.args.length;
  const weights = mapping.apply(leavesOf(lab, mapping, false), false).map((output, k) => ({
    name: `the gradient of output ${k}`,
    sample: held(lab, noiseLike(output, random)),
    arrangement: { layout: drawLayout(new Chooser([], random), sample.mesh, output.shape, { partial: 0, cuts: 0.3 }) },
  }));
  return {
    order: 'the second derivative',
    args: [...mapping.args, ...weights],
    apply(leaves, sharded): Tensor[] {
      const outputs = mapping.apply(leaves.slice(0, count), sharded);
      const tracked = [...outputs.keys()].filter((k) => outputs[k].requiresGrad);
      const gradOutputs = tracked.map((k) => leaves[count + k]);
      const options = { gradOutputs, allowUnused: true, createGraph };
      return lab.requests.grad(
        tracked.map((k) => outputs[k]),
        leaves.slice(0, count),
        options,
      );
    },
  };
}

const numbersOf = (tensor: Tensor): number[] => [...(tensor.data() as Float64Array)];
const dot = (a: ArrayLike<unknown>, b: readonly number[]): number =>
  b.reduce((sum, value, i) => sum + value * Number(a[i]), 0);

function expectSameGradients(subject: Subject, mapping: Mapping, derivative: Mapping): void {
  const { lab, entry } = subject;
  const [expected, got] = [false, true].map((sharded) => derivative.apply(leavesOf(lab, derivative, sharded), sharded));
  const values = expected.map(numbersOf);
  // An overflow or a pole leaves a sum of infinities, whose value depends on its order.
  if (!values.flat().every(Number.isFinite)) return;
  const coarsest = derivative.args
    .map(({ sample }) => sample.dtype)
    .reduce((a, b) => (epsilonOf(a) > epsilonOf(b) ? a : b));
  const epsilons = (dtype: DType): number =>
    (isShortFloat(dtype) ? 16 : 1024) + (entry.header.tolerance?.epsilons ?? 0);
  // Terms as large as the largest element may cancel in any other.
  const scale = Math.max(1, ...values.flat().map(Math.abs));
  got.forEach((grad, i) => {
    const name = `${mapping.order} for ${mapping.args[i].name}`;
    expectValue(grad, valueOf(expected[i]), {
      kind: 'gradient',
      name,
      source: 'standalone it is',
      slack: epsilons(coarsest) * epsilonOf(coarsest) * scale,
    });
  });
}

/** Returns whether anything could be compared. */
function expectTrueGradients(lab: Dispatcher, mapping: Mapping, derivative: Mapping, random: Random): boolean {
  const count = mapping.args.length;
  const point = derivative.args.map(({ sample }) => sample);
  const weighted = (values: readonly SampleTensor[]): number => {
    try {
      const outputs = mapping.apply(leavesOf(lab, mapping, false, values), false);
      return outputs.reduce((sum, output, k) => sum + dot(point[count + k].values, numbersOf(output)), 0);
    } catch (error) {
      asRefusal(error);
      return NaN;
    }
  };
  const center = weighted(point);
  if (!Number.isFinite(center)) return false;
  const grads = derivative.apply(leavesOf(lab, derivative, false), false).map(numbersOf);

  /** Undefined where the two one-sided slopes differ: at a kink, or where rounding swamps them. */
  const slope = (i: number, direction: readonly number[]): number | undefined => {
    const [ahead, behind] = [STEP, -STEP].map((step) => {
      const values = point[i].values.map((value, k) => (value as number) + step * direction[k]);
      return (weighted(point.with(i, { ...point[i], values })) - center) / step;
    });
    const rounding = (1e-14 * Math.abs(center)) / STEP;
    return Math.abs(ahead - behind) + rounding <= DIFFERENCE_SLACK * (1 + Math.abs(ahead))
      ? (ahead + behind) / 2
      : undefined;
  };
  const differs = (analytic: number, numeric: number | undefined): boolean =>
    numeric !== undefined && !(Math.abs(analytic - numeric) <= 2 * DIFFERENCE_SLACK * (1 + Math.abs(numeric)));

  let compared = false;
  grads.forEach((grad, i) => {
    const direction = noiseLike(point[i], random).values as number[];
    const along = slope(i, direction);
    compared ||= along !== undefined && grad.length > 0;
    if (!differs(dot(grad, direction), along)) return;
    for (let k = 0; k < grad.length; k++) {
      const numeric = slope(
        i,
        grad.map((_, j) => Number(j === k)),
      );
      if (!differs(grad[k], numeric)) continue;
      const near = point.map(
        ({ values }, j) =>
          `${derivative.args[j].name} = ${show(values.map((value) => Number((value as number).toPrecision(4))))}`,
      );
      throw new Finding(
        'gradient',
        `${mapping.order} for ${mapping.args[i].name}${show(unravel(k, point[i].shape))} is ${grad[k]}, but finite differences give ${numeric}. That is in float64, with ${near.join(', ')}.`,
      );
    }
  });
  return compared;
}

/** The case in float64 and a little off its values, or undefined if the op will not compute in float64 there. */
function inFloat64(subject: Subject, sample: Case, random: Random): Mapping | undefined {
  const inputs = sample.inputs.map((input) =>
    isSampleTensor(input) && isFloat(input.dtype)
      ? {
          ...input,
          dtype: 'float64' as const,
          values: input.values.map((value) => (value as number) + JITTER * (0.1 + random())),
        }
      : input,
  );
  const mapping = mappingOf(subject, { ...sample, inputs });
  try {
    return mapping.apply(leavesOf(subject.lab, mapping, false), false).every(({ dtype }) => dtype === 'float64')
      ? mapping
      : undefined;
  } catch (error) {
    asRefusal(error);
    return undefined;
  }
}

export function expectGradients(subject: Subject, sample: Case, covered: Set<string>): void {
  const { lab, entry, options } = subject;
  const random = seeded(sample.seed);
  const mapping = mappingOf(subject, sample);
  if (mapping.args.length === 0 || !mapping.args.every(({ sample }) => sample.values.every(Number.isFinite))) return;
  let feature = 'gradient';
  try {
    const outputs = mapping.apply(leavesOf(lab, mapping, false), false);
    if (!outputs.some((output) => output.requiresGrad)) return;
    const trusted = options.finiteDifferences?.(entry.parse(sample.attrs) as never) ?? true;
    let [own, exact] = [mapping, trusted ? inFloat64(subject, sample, random) : undefined];
    for (feature of ['gradient', 'second derivative']) {
      // Rounding to 16 bits at each step leaves nothing to compare in a second derivative.
      if (own === mapping || !own.args.some(({ sample }) => isShortFloat(sample.dtype))) {
        expectSameGradients(subject, own, derivativeOf(lab, own, sample, seeded(sample.seed, own.args.length), false));
        covered.add(feature);
      }
      if (exact && expectTrueGradients(lab, exact, derivativeOf(lab, exact, sample, random, false), random))
        covered.add(`${feature} by differences`);
      if (feature !== 'gradient') break;
      [own, exact] = [
        derivativeOf(lab, own, sample, random, true),
        exact && derivativeOf(lab, exact, sample, random, true),
      ];
    }
  } catch (error) {
    const { message } = asRefusal(error);
    // An op need not have a gradient, and a composite or a vjp may call one that has none.
    if (!/has no gradient/.test(message)) throw new Finding('gradient', `computing the ${feature} threw "${message}"`);
    covered.add(`no ${feature}`);
  }
}
