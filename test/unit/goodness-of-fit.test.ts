/** Each sampler passes Pearson's test, and a slightly wrong one fails the same test on the same number of draws. */
import { describe, expect, it } from 'vitest';
import { Categorical, createRuntime, type DType, type Tensor } from '../../src/index.js';

const sw = createRuntime();
const N = 400_000;

/** The chance of each cell, and the cell of a value. */
interface Law {
  readonly chances: readonly number[];
  cellOf(value: number): number;
}

/** Pearson's statistic as a standard normal score, by the cube root of Wilson and Hilferty. */
function misfit(sample: Tensor, { chances, cellOf }: Law) {
  const values = sample.to('float64').data() as Float64Array;
  const counts = chances.map(() => 0);
  for (const value of values) counts[cellOf(value)]++;
  expect(counts.reduce((a, b) => a + b)).toBe(values.length);
  const terms = chances.map((p, i) => (counts[i] === 0 && p === 0 ? 0 : (counts[i] - p * values.length) ** 2 / p));
  const freedom = chances.filter((p) => p > 0).length - 1;
  const ratio = terms.reduce((a, b) => a + b) / values.length / freedom;
  return (Math.cbrt(ratio) - 1 + 2 / (9 * freedom)) / Math.sqrt(2 / (9 * freedom));
}

/** Cells of one width from `low` to `high`. The outer two take the tails. */
function continuous(cdf: (x: number) => number, low: number, high: number, cells = 32): Law {
  const edge = (i: number) => (i === 0 ? 0 : i === cells ? 1 : cdf(low + ((high - low) * i) / cells));
  return {
    chances: Array.from({ length: cells }, (_, i) => edge(i + 1) - edge(i)),
    cellOf: (x) => Math.max(0, Math.min(cells - 1, Math.floor(((x - low) / (high - low)) * cells))),
  };
}

function discrete(weights: readonly number[], cellOf = (value: number) => value): Law {
  const total = weights.reduce((a, b) => a + b);
  return { chances: weights.map((weight) => weight / total), cellOf };
}

/** Two independent values of a law, from a sample of `first * cells + second`. */
function pairs({ chances }: Law): Law {
  return discrete(chances.flatMap((p) => chances.map((q) => p * q)));
}

function normalCdf(x: number) {
  let sum = 0;
  for (let n = 1, term = x; n < 200; term *= (x * x) / (n += 2)) sum += term;
  return 0.5 + (sum * Math.exp((-x * x) / 2)) / Math.sqrt(2 * Math.PI);
}

const empty = (dtype: DType = 'float32') => sw.empty([N], { dtype });
const joined = (x: Tensor, cells: number) => x.select(1, 0).mul(cells).add(x.select(1, 1));
const quadrants = (x: Tensor) => joined(x.gt(0).to('int64').add(x.abs().gt(1).mul(2)), 4);

const UNIT = continuous((x) => x, 0, 1);
const NORMAL = continuous(normalCdf, -4, 4);
const EXPONENTIAL = continuous((x) => 1 - Math.exp(-2 * x), 0, 4);
const SIGN_AND_SIZE = discrete([0.5 - normalCdf(-1), 0.5 - normalCdf(-1), normalCdf(-1), normalCdf(-1)]);
const WEIGHTS = [1, 0, 2, 3, 0.05, 4];
const TILTED = WEIGHTS.with(0, 1.04);
const rowsOf = (weights: number[]) => sw.tensor(weights).expand([N, weights.length]);
const TOTAL = WEIGHTS.reduce((a, b) => a + b);
const FIRST_TWO = discrete(WEIGHTS.flatMap((a, i) => WEIGHTS.map((b, j) => (i === j ? 0 : (a * b) / (TOTAL - a)))));
const RAMP = Array.from({ length: 100 }, (_, i) => i + 1);

type Case = [name: string, law: Law, right: () => Tensor, wrong: () => Tensor];

const floats = (dtype: DType): Case[] => [
  [`rand ${dtype}`, UNIT, () => sw.rand([N], { dtype }), () => sw.rand([N], { dtype }).pow(1.02)],
  [`randn ${dtype}`, NORMAL, () => sw.randn([N], { dtype }), () => empty(dtype).normal_(0, 1.015)],
  [`exponential_ ${dtype}`, EXPONENTIAL, () => empty(dtype).exponential_(2), () => empty(dtype).exponential_(2.04)],
  [
    `randn ${dtype}, as independent neighbours`,
    pairs(SIGN_AND_SIZE),
    () => quadrants(sw.randn([N, 2], { dtype })),
    () =>
      quadrants(
        sw
          .randn([N, 2], { dtype })
          .add(sw.randn([N, 1]).mul(0.15))
          .div(Math.hypot(1, 0.15)),
      ),
  ],
];

const CASES: Case[] = [
  ...floats('float32'),
  ...floats('float64'),
  ['uniform_', continuous((x) => (x + 2) / 5, -2, 3), () => empty().uniform_(-2, 3), () => empty().uniform_(-2, 2.98)],
  [
    'normal_',
    continuous((x) => normalCdf((x - 5) / 3), -7, 17),
    () => empty().normal_(5, 3),
    () => empty().normal_(5.06, 3),
  ],
  [
    'randn, in its tails',
    discrete([1 - 2 * normalCdf(-3.5), 2 * normalCdf(-3.5)], (x) => Number(Math.abs(x) > 3.5)),
    () => sw.randn(N),
    () => sw.rand(12, N).sum(0).sub(6),
  ],
  [
    'randint',
    discrete(Array(10).fill(1), (x) => x + 3),
    () => sw.randint(-3, 7, [N]),
    () => sw.randint(256, [N]).remainder(10).sub(3),
  ],
  [
    'randint, over a range that needs its rejections',
    discrete([1, 1, 1]),
    () => sw.randint(-(2n ** 63n), 2n ** 62n, [N]).remainder(3),
    // What multiplying alone gives: three quarters of a word, rounded down.
    () =>
      sw
        .randint(2 ** 40, [N])
        .mul(3)
        .div(4, { roundingMode: 'floor' })
        .remainder(3),
  ],
  ['bernoulli_', discrete([0.7, 0.3]), () => empty('uint8').bernoulli_(0.3), () => empty('uint8').bernoulli_(0.306)],
  [
    'bernoulli, with a small p',
    discrete([0.999, 0.001]),
    () => empty().fill_(0.001).bernoulli(),
    () => empty().fill_(0.0014).bernoulli(),
  ],
  [
    'dropout',
    discrete([0.25, 0.75], (x) => x / 4),
    () => empty().fill_(3).dropout(0.25),
    () => empty().fill_(3).dropout(0.256).ne(0).mul(4),
  ],
  [
    'multinomial with replacement',
    pairs(discrete(WEIGHTS)),
    () =>
      joined(
        sw
          .tensor(WEIGHTS)
          .multinomial(2 * N, true)
          .reshape(N, 2),
        6,
      ),
    () =>
      joined(
        sw
          .tensor(TILTED)
          .multinomial(2 * N, true)
          .reshape(N, 2),
        6,
      ),
  ],
  [
    'multinomial without replacement',
    FIRST_TWO,
    () => joined(rowsOf(WEIGHTS).multinomial(2), 6),
    () => joined(rowsOf(TILTED).multinomial(2), 6),
  ],
  [
    'multinomial, over rows long enough to skip losers',
    discrete(RAMP),
    () => sw.tensor(RAMP).expand([40_000, 100]).multinomial(1),
    () => sw.tensor(RAMP).pow(1.15).expand([40_000, 100]).multinomial(1),
  ],
  [
    'Categorical',
    discrete(WEIGHTS),
    () => new Categorical({ logits: sw.tensor(WEIGHTS).log().add(200) }).sample([N]),
    () => new Categorical({ logits: sw.tensor(TILTED).log() }).sample([N]),
  ],
];

// A right sampler exceeds this for one seed in 4,000.
const LIMIT = 3.5;

describe.each(CASES)('%s', (_name, law, right, wrong) => {
  it.each([
    ['fits its law', right, true],
    ['is told from a slightly wrong sampler', wrong, false],
  ])('%s', (_claim, sample, fits) => {
    sw.manualSeed(1);
    const score = misfit(sample(), law);
    expect(score < LIMIT, `the score is ${score}`).toBe(fits);
  });
});
