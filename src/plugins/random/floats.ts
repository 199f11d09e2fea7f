/** Uniform, normal and exponential floats: as new tensors, like another, and in place. */
import {
  attr,
  defineComposite,
  defineOp,
  factoryRule,
  range,
  type AnyOp,
  type Draw,
  type DType,
  type LocalArray,
  type Plan,
  type Site,
  type Spec,
} from '../../kit.js';
import { attrsLike } from '../factories/like.js';
import { badArgument, requireFloat, requireScalar } from './arguments.js';
import { placeOf } from './place.js';

interface Distribution {
  readonly kernel: 'uniform' | 'normal' | 'exponential';
  /** The parameters by name, in order, with their defaults. */
  readonly defaults: Readonly<Record<string, number>>;
  /** What is wrong with these parameters, if anything. */
  problem(parameters: readonly number[], dtype: DType): string | undefined;
}

const GREATEST: Partial<Record<DType, number>> = {
  float16: 65504,
  bfloat16: (2 - 2 ** -7) * 2 ** 127,
  float32: (2 - 2 ** -23) * 2 ** 127,
};

const UNIFORM: Distribution = {
  kernel: 'uniform',
  defaults: { from: 0, to: 1 },
  problem([from, to], dtype) {
    if (from > to) return `from is ${from}, which is above to, ${to}. Swap them.`;
    if (Math.max(-from, to, to - from) <= (GREATEST[dtype] ?? Number.MAX_VALUE)) return undefined;
    return `from is ${from} and to is ${to}, but ${dtype} must hold both and their distance. Use a narrower range.`;
  },
};

const NORMAL: Distribution = {
  kernel: 'normal',
  defaults: { mean: 0, std: 1 },
  problem: ([, std]) => (std >= 0 ? undefined : `std is ${std}. Pass 0 or more.`),
};

const EXPONENTIAL: Distribution = {
  kernel: 'exponential',
  defaults: { lambd: 1 },
  problem: ([lambd]) => (lambd > 0 ? undefined : `lambd is ${lambd}. Pass a rate above 0.`),
};

const wordsOf = ({ outputs: [{ size, dtype }] }: Plan<Spec>): number => (dtype === 'float64' ? 2 * size : size);
const mostlyFloat = (draw: Draw): DType => draw.dtype(draw.int(0, 9) < 9 ? 'float' : 'all');

function fill(out: LocalArray, { kernel }: Distribution, parameters: readonly number[], site: Site): LocalArray {
  site.device.launchChosen(kernel, [out], [...parameters, ...placeOf(site, site.outputs[0])]);
  return out;
}

function factory(name: string, summary: string, distribution: Distribution): AnyOp {
  const parameters = Object.values(distribution.defaults);
  return defineOp({
    name,
    summary,
    inputs: [],
    attrs: { shape: attr.shape, dtype: attr.dtype.default('float32') },
    signatures: ['...shape'],
    infer_layout(inputs, { shape, dtype, layout }) {
      requireFloat('dtype', dtype);
      return factoryRule(inputs, shape, dtype, layout);
    },
    draws: wordsOf,
    kernel: (_inputs, _attrs, site) => fill(site.empty(), distribution, parameters, site),
    samples: (draw) => ({ inputs: [], attrs: { shape: draw.shape(), dtype: mostlyFloat(draw) } }),
  });
}

function likeForm(name: string): AnyOp {
  return defineComposite({
    name: `${name}Like`,
    summary: `\`${name}\` with the shape, dtype and layout of \`input\`.`,
    inputs: ['input'],
    attrs: { dtype: attr.dtype.optional() },
    signatures: ['input'],
    method: false,
    random: true,
    compose: ([input], attrs, call) => call(name, [], { ...attrs, ...attrsLike(input, attrs) }),
    samples: (draw) =>
      draw.bool()
        ? { inputs: [draw.tensor()], attrs: { dtype: draw.dtype('float') } }
        : { inputs: [draw.tensor({ dtype: mostlyFloat(draw) })] },
  });
}

function inPlace(name: string, summary: string, distribution: Distribution): AnyOp {
  const [names, defaults] = [Object.keys(distribution.defaults), Object.values(distribution.defaults)];
  const parametersOf = (inputs: readonly LocalArray[]): number[] =>
    defaults.map((fallback, i) => Number(inputs[i + 1]?.item() ?? fallback));
  return defineOp({
    name,
    summary,
    inputs: ['input', ...names.map((parameter) => `${parameter}?`)] as readonly string[],
    inPlace: true,
    overwrites: true,
    strided: true,
    infer_layout(inputs) {
      requireFloat('input', inputs[0].dtype);
      names.forEach((parameter, i) => requireScalar(parameter, inputs[i + 1]));
      return [{ inputs, outputs: [inputs[0]] }];
    },
    checks: () => range(names.length + 1).slice(1),
    check(inputs) {
      const problem = distribution.problem(parametersOf(inputs), inputs[0].dtype);
      return problem === undefined ? undefined : badArgument(problem);
    },
    draws: wordsOf,
    kernel: (inputs, _attrs, site) => fill(inputs[0], distribution, parametersOf(inputs), site),
    vjp: () => [],
    saves: [],
    samples: (draw) => ({
      inputs: [
        draw.tensor({ dtype: mostlyFloat(draw) }),
        ...names.map((_, i) => draw.pick(i === names.length - 1 ? [null, 0.5, 3, 2, -1] : [null, -2, 0.25, 0.5])),
      ],
    }),
  });
}

export const rand = factory('rand', 'Uniform floats in [0, 1).', UNIFORM);
export const randn = factory('randn', 'Standard normal floats.', NORMAL);
export const randLike = likeForm('rand');
export const randnLike = likeForm('randn');
export const uniform_ = inPlace('uniform_', 'Fills with uniform floats in [`from`, `to`), by default [0, 1).', UNIFORM);
export const normal_ = inPlace('normal_', 'Fills with normal floats, by default of `mean` 0 and `std` 1.', NORMAL);
export const exponential_ = inPlace(
  'exponential_',
  'Fills with exponential floats of rate `lambd`, by default 1.',
  EXPONENTIAL,
);
