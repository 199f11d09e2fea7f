import {
  defineOp,
  elementwiseRule,
  local,
  ShardwiseError,
  show,
  type Draw,
  type Fault,
  type LocalArray,
  type Placement,
  type Plan,
  type SampleTensor,
  type Scalar,
  type Shape,
  type Site,
  type Spec,
} from '../../kit.js';
import { badArgument, firstImproper, requireFloat } from './arguments.js';
import { placeOf } from './place.js';

const ADVICE = 'Pass a probability from 0 to 1';

/** The result lies where `input` does, and `p` comes to it. */
function plansFor(input: Spec, p: Spec | null): Plan[] {
  if (p && !p.scalar) requireFloat('p', p.dtype);
  if (p && (p.ndim > input.ndim || p.shape.some((n, d) => n !== 1 && n !== input.shape.at(d - p.ndim)))) {
    throw new ShardwiseError(
      'SHAPE',
      `p has shape ${show(p.shape)}, which does not broadcast to the input's ${show(input.shape)}. Give each dim that length, or 1.`,
    );
  }
  return elementwiseRule([input, p], { dtype: input.dtype, inPlace: true });
}

function badProbability(name: string, p: LocalArray, placement: Placement): Fault | undefined {
  if (p.ndim > 0) return firstImproper(name, p, placement, 1, ADVICE);
  const value = Number(p.item());
  return value >= 0 && value <= 1 ? undefined : badArgument(`${name} is ${value}. ${ADVICE}.`);
}

function flip(out: LocalArray, p: LocalArray, site: Site): LocalArray {
  site.device.launch('bernoulli', [out, p], placeOf(site, site.outputs[0]));
  return out;
}

function probabilitySample(draw: Draw, shape: Shape): SampleTensor {
  return draw.tensor({ shape, dtype: 'float', min: 0, max: draw.int(0, 9) < 9 ? 1 : 2 });
}

function inputsSample(draw: Draw): (SampleTensor | Scalar)[] {
  const input = draw.tensor();
  const p = draw.bool() ? probabilitySample(draw, draw.broadcastable(input.shape)) : undefined;
  return [input, p ?? draw.pick([0.5, 0.3, 0.9, 0, 1, 0.1, 0.7, NaN])];
}

export const bernoulli = defineOp({
  name: 'bernoulli',
  summary:
    'A tensor like `input` whose elements are 1 with probability `p`, and otherwise 0. Without `p`, `input` holds the probabilities.',
  inputs: ['input', 'p?'],
  strided: true,
  infer_layout([input, p]) {
    if (!p) requireFloat('input, which holds the probabilities,', input.dtype);
    return plansFor(input, p);
  },
  checks: ([, p]) => [p ? 1 : 0],
  check: ([input, p], _attrs, { inputs }) =>
    p ? badProbability('p', p, inputs[1]) : badProbability('input', input, inputs[0]),
  draws: ({ outputs }) => outputs[0].size,
  kernel: ([input, p], _attrs, site) => flip(site.empty(), p ?? input, site),
  vjp: () => [],
  saves: [],
  samples: (draw) => ({ inputs: draw.bool() ? inputsSample(draw) : [probabilitySample(draw, draw.shape())] }),
});

export const bernoulli_ = defineOp({
  name: 'bernoulli_',
  summary: 'Fills with 1 with probability `p`, by default 0.5, and otherwise with 0.',
  inputs: ['input', 'p?'],
  inPlace: true,
  overwrites: true,
  strided: true,
  infer_layout: ([input, p]) => plansFor(input, p),
  checks: () => [1],
  check: ([, p], _attrs, { inputs }) => (p ? badProbability('p', p, inputs[1]) : undefined),
  draws: ({ outputs }) => outputs[0].size,
  kernel: ([input, p], _attrs, site) => flip(input, p ?? local.scalar(site.device, 0.5, 'float64'), site),
  vjp: () => [],
  saves: [],
  samples: (draw) => ({ inputs: draw.int(0, 5) < 5 ? inputsSample(draw) : [draw.tensor()] }),
});
