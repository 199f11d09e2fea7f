/** Each element straight from its own words of the stream. */
import type { DType, Scalar } from '../../src/index.js';
import { wideWord, word, type Stream } from './philox.js';
import { at, build, cast, indices, positionOf, type Plain } from './plain.js';

type Input = Plain | Scalar | null | undefined;
type Form = { shape: readonly number[]; dtype: DType };
type Sampler = (stream: Stream, position: number, dtype: DType, ...parameters: Scalar[]) => Scalar;

const { fround } = Math;
const roundingOf = (dtype: DType) => (dtype === 'float64' ? (x: number) => x : fround);
const openUnit = (bits: bigint) => (Number(bits >> 12n) + 0.5) / 2 ** 52;

function positive(stream: Stream, i: number, dtype: DType) {
  if (dtype === 'float64') return openUnit(wideWord(stream, i));
  return fround(fround(Number(word(stream, i) >> 1n)) + 0.5) / 2 ** 31;
}

function nextBelow(value: number, dtype: DType) {
  let step = Number.MIN_VALUE;
  while (Number(cast(value - step, dtype)) === value) step *= 2;
  return cast(value - step, dtype);
}

const uniform: Sampler = (stream, i, dtype, least = 0, most = 1) => {
  const [from, to, round] = [Number(cast(least, dtype)), Number(cast(most, dtype)), roundingOf(dtype)];
  const unit =
    dtype === 'float64' ? Number(wideWord(stream, i) >> 11n) / 2 ** 53 : Number(word(stream, i) >> 8n) / 2 ** 24;
  const value = Number(cast(round(unit * round(to - from)) + from, dtype));
  return value < to || from === to ? value : nextBelow(to, dtype);
};

const normal: Sampler = (stream, i, dtype, mean = 0, std = 1) => {
  const first = i - (i % 2);
  const radius = Math.sqrt(-2 * Math.log(positive(stream, first, dtype)));
  const angle =
    dtype === 'float64'
      ? (openUnit(wideWord(stream, first + 1)) - 0.5) * (2 * Math.PI)
      : fround(fround(Number(BigInt.asIntN(32, word(stream, first + 1)))) * fround(Math.PI / 2 ** 31));
  return radius * (i % 2 === 0 ? Math.cos(angle) : Math.sin(angle)) * Number(std) + Number(mean);
};

const exponential: Sampler = (stream, i, dtype, rate = 1) => -Math.log(positive(stream, i, dtype)) / Number(rate);

const integer: Sampler = (stream, i, _dtype, low = 0, high) => {
  const range = BigInt(high) - BigInt(low);
  for (let attempt = 0; ; attempt++) {
    const product = wideWord(stream, i, attempt) * range;
    if (product % 2n ** 64n >= 2n ** 64n % range) return BigInt(low) + (product >> 64n);
  }
};

const coin: Sampler = (stream, i, _dtype, p = 0.5) => (Number(word(stream, i)) + 0.5) / 2 ** 32 < Number(p);

function sampled(sampler: Sampler, { shape, dtype }: Form, parameters: readonly Input[], stream: Stream): Plain {
  return build(shape, dtype, (index) => {
    const values = parameters.map((input) => (input === null || input === undefined ? undefined! : at(input, index)));
    return sampler(stream, positionOf(shape, index), dtype, ...values);
  });
}

const factory = (sampler: Sampler) => (inputs: Input[], form: Form, stream: Stream) =>
  sampled(sampler, form, inputs, stream);

const likeInput =
  (sampler: Sampler) =>
  ([input, ...parameters]: [Plain, ...Input[]], { dtype }: { dtype?: DType }, stream: Stream) =>
    sampled(sampler, { shape: input.shape, dtype: dtype ?? input.dtype }, parameters, stream);

function dropout([input, given]: [Plain, number | null], { training }: { training: boolean }, stream: Stream): Plain {
  const p = given ?? 0.5;
  if (!training || p === 0) return input;
  const scale = roundingOf(input.dtype)(1 / (1 - p));
  const values = input.values.map((value, i) => Number(value) * (coin(stream, i, 'bool', p) ? 0 : scale));
  return { ...input, values };
}

/** Categories in the order in which they arrive, each after an exponential time over its weight. */
function arrivals(weights: number[], first: number, stream: Stream): number[] {
  const times = weights.map((weight, i) => {
    const unit = openUnit((word(stream, first + i) << 32n) | word(stream, first + i, 1));
    return Math.log(-Math.log1p(-unit)) - Math.log(weight);
  });
  return [...times.keys()].filter((i) => weights[i] > 0).sort((a, b) => times[a] - times[b]);
}

/** The category whose share of (0, 1) holds a uniform. */
function inverted(weights: number[], bits: bigint): number {
  let left = (Number(bits) / 2 ** 64) * weights.reduce((a, b) => a + b);
  return weights.findIndex((weight) => (left -= weight) < 0);
}

function multinomial([input]: [Plain], attrs: { numSamples: number; replacement: boolean }, stream: Stream): Plain {
  const [batch, n, k] = [input.shape.slice(0, -1), input.shape.at(-1)!, attrs.numSamples];
  const values = indices(batch).flatMap((_, row) => {
    const weights = input.values.slice(row * n, (row + 1) * n).map(Number);
    if (!attrs.replacement) return arrivals(weights, row * n, stream).slice(0, k);
    return Array.from({ length: k }, (_, i) => inverted(weights, wideWord(stream, row * k + i)));
  });
  return { shape: [...batch, k], dtype: 'int64', values };
}

const SILENT = { collectives: 0 };
const ROUNDED = { referenceEpsilons: 4, budget: SILENT };

export default {
  rand: { reference: factory(uniform), budget: SILENT },
  randLike: { reference: likeInput(uniform), budget: SILENT },
  uniform_: { reference: likeInput(uniform), budget: SILENT },
  randn: { reference: factory(normal), ...ROUNDED },
  randnLike: { reference: likeInput(normal), ...ROUNDED },
  normal_: { reference: likeInput(normal), ...ROUNDED },
  exponential_: { reference: likeInput(exponential), ...ROUNDED },
  randint: { reference: factory(integer), budget: SILENT },
  randintLike: { reference: likeInput(integer), budget: SILENT },
  bernoulli: {
    reference: ([input, p]: [Plain, Input], _attrs: object, stream: Stream) =>
      sampled(coin, input, [p ?? input], stream),
  },
  bernoulli_: { reference: likeInput(coin) },
  dropout: { reference: dropout },
  multinomial: { reference: multinomial },
};
