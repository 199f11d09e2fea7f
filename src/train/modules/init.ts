/**
 * Initialisers. Each fills a tensor in place, unrecorded, and returns it. A rank writes only its own shard, with the
 * values of the standalone tensor.
 */
import * as z from 'zod';
import { arg, checkArguments, optionsOf, parseArgument, parseOptions } from '../../core/arguments.js';
import { marked } from '../../core/marks.js';
import { streamFor, type RandomGenerator } from '../../core/random.js';
import { Tensor } from '../../core/tensor.js';
import { ShardwiseError, show, within } from '../../errors.js';
import { sizeOf } from '../../layout/shape.js';
import { placeOf } from '../../plugins/random/place.js';
import { tapeOf } from '../../tape/requests.js';
import { isPacked } from './parameter.js';
import { constant, isUnwritten, refill } from './unwritten.js';

export interface DrawOptions {
  readonly generator?: RandomGenerator | undefined;
}

export interface XavierOptions extends DrawOptions {
  /** By default 1. */
  readonly gain?: number | undefined;
}

export interface KaimingOptions extends DrawOptions {
  /** The negative slope of `'leakyRelu'`. By default 0. */
  readonly a?: number | undefined;
  /** Keeps the variance of the forward pass, as by default, or of the backward pass. */
  readonly mode?: 'fanIn' | 'fanOut' | undefined;
  /** By default `'leakyRelu'`. */
  readonly nonlinearity?: keyof typeof GAINS | 'leakyRelu' | undefined;
}

type Distribution = 'uniform' | 'normal';

const GAINS = { linear: 1, sigmoid: 1, tanh: 5 / 3, relu: Math.SQRT2, selu: 3 / 4 };

const NONLINEARITIES = [...(Object.keys(GAINS) as (keyof typeof GAINS)[]), 'leakyRelu' as const];

const TENSOR = z.custom((value) => value instanceof Tensor, 'Pass a tensor');
const NUMBER = z.custom((value) => typeof value === 'number', 'Pass a number');
const DRAW = optionsOf({ generator: arg.passed() });
const XAVIER = optionsOf({ gain: arg.amount.default(1), ...DRAW.shape });
const KAIMING = optionsOf({
  a: arg.finite.default(0),
  mode: z.enum(['fanIn', 'fanOut'], { error: "Use 'fanIn' or 'fanOut'" }).default('fanIn'),
  nonlinearity: z.enum(NONLINEARITIES, { error: `Use ${NONLINEARITIES.join(', ')}` }).default('leakyRelu'),
  ...DRAW.shape,
});

function checkInputs(tensor: Tensor, numbers: Readonly<Record<string, number>>): void {
  parseArgument('tensor', tensor, TENSOR);
  checkArguments(numbers, NUMBER);
}

/** Calls an in-place op. For an unwritten tensor it gets one without elements, and so only checks its arguments. */
function write(op: string, tensor: Tensor, inputs: readonly number[], attrs: DrawOptions = {}): void {
  const { home, dtype } = tensor;
  const target = isUnwritten(tensor) ? home.call('empty', [], { shape: [0], dtype }) : tensor;
  tapeOf(tensor).with(false, () => home.call(op, [target, ...inputs], { ...attrs }));
}

function draw(
  kernel: Distribution,
  tensor: Tensor,
  inputs: readonly [number, number],
  { generator }: DrawOptions,
): Tensor {
  write(`${kernel}_`, tensor, inputs, { generator });
  if (!isUnwritten(tensor)) return tensor;
  const words = tensor.numel() * (tensor.dtype === 'float64' ? 2 : 1);
  const random = streamFor({ generator }, tensor.home.generator).take(words);
  refill(tensor, (shard, place) => shard.device.launch(kernel, [shard], [...inputs, ...placeOf({ random }, place)]));
  return marked(tensor, `${kernel}_`, inputs, random);
}

/** Draws with mean 0 and the variance `gain² / fan`. */
function scaled(
  kernel: Distribution,
  tensor: Tensor,
  gain: number,
  fanOf: (fanIn: number, fanOut: number) => number,
  options: DrawOptions,
): Tensor {
  checkInputs(tensor, {});
  const shape = tensor.shape.slice(isPacked(tensor) ? 1 : 0);
  if (tensor.numel() === 0) return tensor;
  if (shape.length < 2) {
    throw new ShardwiseError('SHAPE', `tensor has shape ${show(shape)}. Pass [outFeatures, inFeatures, ...].`);
  }
  const field = sizeOf(shape.slice(2));
  const std = gain / Math.sqrt(fanOf(shape[1] * field, shape[0] * field));
  return draw(kernel, tensor, kernel === 'normal' ? [0, std] : [-Math.sqrt(3) * std, Math.sqrt(3) * std], options);
}

function xavier(kernel: Distribution, tensor: Tensor, options: XavierOptions): Tensor {
  const { gain } = parseOptions(options, XAVIER);
  return scaled(kernel, tensor, gain, (fanIn, fanOut) => (fanIn + fanOut) / 2, options);
}

function kaiming(kernel: Distribution, tensor: Tensor, options: KaimingOptions): Tensor {
  const { a, mode, nonlinearity } = parseOptions(options, KAIMING);
  const gains = { ...GAINS, leakyRelu: Math.sqrt(2 / (1 + a * a)) };
  return scaled(kernel, tensor, gains[nonlinearity], (fanIn, fanOut) => (mode === 'fanIn' ? fanIn : fanOut), options);
}

export function constant_(tensor: Tensor, value: number): Tensor {
  return within('constant_', () => {
    checkInputs(tensor, { value });
    write('fill_', tensor, [value]);
    if (!isUnwritten(tensor)) return tensor;
    refill(tensor, constant(value));
    return marked(tensor, 'constant_', value);
  });
}

/** Uniform in [`a`, `b`). */
export function uniform_(tensor: Tensor, a: number = 0, b: number = 1, options: DrawOptions = {}): Tensor {
  return within('uniform_', () => {
    checkInputs(tensor, { a, b });
    parseOptions(options, DRAW);
    return draw('uniform', tensor, [a, b], options);
  });
}

export function normal_(tensor: Tensor, mean: number = 0, std: number = 1, options: DrawOptions = {}): Tensor {
  return within('normal_', () => {
    checkInputs(tensor, { mean, std });
    parseOptions(options, DRAW);
    return draw('normal', tensor, [mean, std], options);
  });
}

/** Uniform, with the variance `2 gain² / (fanIn + fanOut)`. */
export function xavierUniform_(tensor: Tensor, options: XavierOptions = {}): Tensor {
  return within('xavierUniform_', () => xavier('uniform', tensor, options));
}

/** Normal, with the variance `2 gain² / (fanIn + fanOut)`. */
export function xavierNormal_(tensor: Tensor, options: XavierOptions = {}): Tensor {
  return within('xavierNormal_', () => xavier('normal', tensor, options));
}

/** Uniform, with the variance `gain² / fan`, where the gain is that of the nonlinearity. */
export function kaimingUniform_(tensor: Tensor, options: KaimingOptions = {}): Tensor {
  return within('kaimingUniform_', () => kaiming('uniform', tensor, options));
}

/** Normal, with the variance `gain² / fan`, where the gain is that of the nonlinearity. */
export function kaimingNormal_(tensor: Tensor, options: KaimingOptions = {}): Tensor {
  return within('kaimingNormal_', () => kaiming('normal', tensor, options));
}
