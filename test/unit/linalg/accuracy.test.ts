/** Float32 sums at real lengths. Errors are relative, in units of 2^-24. `peer` is PyTorch's on the same values. */
import { describe, expect, it } from 'vitest';
import { createRuntime, type Runtime, type Tensor } from '../../../src/index.js';
import { expectSameBits, random } from './fixtures.js';

const [sw, exact] = [createRuntime({ threads: 2 }), createRuntime({ threads: 2, exact: true })];
const wide = (tensor: Tensor) => tensor.to('float64');

function errorOf(got: Tensor, wanted: Tensor): number {
  return (2 ** 24 * Number(wide(got).sub(wanted).norm().item())) / Number(wanted.norm().item());
}

/** Cuts that miss every chain's end, with one empty shard. */
function cutUnevenly(runtime: Runtime, tensor: Tensor, dim: number, cuts?: number[]): Tensor {
  const length = tensor.shape[dim];
  const third = Math.floor(length / 3) | 1;
  const layout = runtime.mesh({ p: 4 }).layout(...tensor.shape.map((_, d) => (d === dim ? 'p' : null)));
  return tensor.redistribute(layout.withCuts(dim, cuts ?? [0, third, third, length - 5, length]));
}

describe('a long dot', () => {
  it('counts 3e7 ones, in every mode', () => {
    for (const runtime of [sw, exact]) {
      const ones = runtime.ones([3e7]);
      expect(ones.dot(ones).item()).toBe(3e7);
      const shards = runtime.ones([3e7], { layout: runtime.mesh({ p: 3 }).layout('p') });
      expect(shards.dot(shards).item()).toBe(3e7);
    }
  });

  it('gives the squared length of 5e7 normals to the last place', () => {
    const x = exact.randn([5e7], { seed: 1 });
    const values = x.data() as Float32Array;
    let wanted = 0;
    for (let i = 0; i < values.length; i++) wanted += values[i] * values[i];
    const got = Number(x.dot(x).item());
    expect(2 ** 24 * Math.abs(got / wanted - 1)).toBeLessThan(2);
    const shards = cutUnevenly(exact, x, 0);
    expect(shards.dot(shards).item()).toBe(got);
  });

  it('of integers does not pass through a float', () => {
    const odd = sw.full([1000], 2n ** 26n + 1n);
    expect(odd.dot(odd).item()).toBe(1000n * (2n ** 26n + 1n) ** 2n);
    expect(odd.expand([2, 1000]).mv(odd).toArray()).toEqual([0, 1].map(() => 1000n * (2n ** 26n + 1n) ** 2n));
  });
});

describe.each([
  { draw: 'rand', side: 0 },
  { draw: 'randn', side: 1 },
] as const)('with terms from $draw', ({ draw, side }) => {
  it.each([
    { m: 1, k: 128, n: 400, peer: [1.1, 1.6] },
    { m: 400, k: 128, n: 11, peer: [1.4, 1.9] },
    { m: 32, k: 256, n: 32, peer: [1.9, 3.5] },
    { m: 32, k: 8192, n: 32, peer: [1.6, 4.7] },
    { m: 4, k: 500_000, n: 12, peer: [12.9, 19.1] },
  ])("a product of $m by $k by $n is within twice PyTorch's error, sharded or not", ({ m, k, n, peer }) => {
    const [a, b] = [sw[draw]([m, k], { seed: 1 }), sw[draw]([k, n], { seed: 2 })];
    const wanted = wide(a).mm(wide(b));
    expect(errorOf(a.mm(b), wanted)).toBeLessThan(2 * peer[side]);
    expect(
      errorOf(
        cutUnevenly(sw, a, 1)
          .mm(cutUnevenly(sw, b, 0))
          .full(),
        wanted,
      ),
    ).toBeLessThan(2 * peer[side]);
  });

  it.each([
    {
      queries: 4,
      keys: 100_000,
      peer: [
        [6.2, 11735, 15.1, 5],
        [9.5, 16.1, 9, 8.5],
      ],
    },
    {
      queries: 100_000,
      keys: 16,
      peer: [
        [1.3, 46.8, 6.6, 7],
        [2.2, 3.3, 9.8, 9.4],
      ],
    },
  ])(
    "attention of $queries queries to $keys keys, and its gradients, are within twice PyTorch's error",
    ({ queries, keys, peer }) => {
      const operands = [queries, keys, keys, queries].map((length, seed) => sw[draw]([length, 16], { seed }));
      const run = ([query, key, value, grad]: Tensor[]) => {
        const inputs = [query, key, value].map((each) => each.detach().requiresGrad_());
        const out = sw.call('scaledDotProductAttention', inputs);
        return [out.detach(), ...sw.grad(out, inputs, { gradOutputs: [grad] })];
      };
      const wanted = run(operands.map(wide));
      run(operands).forEach((got, i) => expect(errorOf(got, wanted[i])).toBeLessThan(2 * peer[side][i]));
    },
  );
});

describe('a long sum of one sign', () => {
  it("stays near float64 in a weight's gradient", () => {
    const gradientOf = (x: Tensor) => {
      const weight = sw.ones([4, 12], { dtype: x.dtype, requiresGrad: true });
      return sw.grad(sw.linear(x, weight), [weight], { gradOutputs: [x.narrow(2, 0, 4)] })[0];
    };
    const x = sw.rand([500, 1000, 12], { seed: 1 });
    expect(errorOf(gradientOf(x), gradientOf(wide(x)))).toBeLessThan(2);
  });

  it('stays near float64 over the hidden layer of a transition', () => {
    const shapes = [[1, 4, 12], [12], [12], [200_000, 12], [200_000], [12, 200_000], [12]];
    const inputs = shapes.map((shape, seed) => sw.rand(shape, { seed }));
    expect(errorOf(sw.call('transition', inputs), sw.call('transition', inputs.map(wide)))).toBeLessThan(2);
  });
});

describe('exact mode with cuts inside chains and groups', () => {
  const draw = (shape: number[], seed: number) => random(shape, seed, { runtime: exact });
  const cases = [
    { rows: 2, depth: 700, cuts: [0, 3, 7, 260, 700] },
    { rows: 2, depth: 700, cuts: [0, 0, 256, 700, 700] },
    { rows: 5, depth: 17_000, cuts: [0, 130, 8192, 8300, 17_000] },
    { rows: 5, depth: 17_000, cuts: [0, 8191, 8191, 16_999, 17_000] },
  ];

  it.each(cases)('gives a linear of $rows rows the standalone bits, cut at $cuts', ({ rows, depth, cuts }) => {
    const [x, weight, bias] = [[rows, depth], [13, depth], [13]].map(draw);
    const [xs, weights] = [x, weight].map((each) => cutUnevenly(exact, each, 1, cuts));
    expectSameBits(exact.linear(xs, weights, bias), exact.linear(x, weight, bias));
  });

  it.each(cases)('gives a transition of $rows rows the standalone bits, cut at $cuts', ({ rows, depth, cuts }) => {
    const inputs = [[1, rows, 13], [13], [13], [depth, 13], [depth], [13, depth], [13]].map(draw);
    const shards = inputs.map((each, i) => (i < 3 || i > 5 ? each : cutUnevenly(exact, each, Number(i === 5), cuts)));
    expectSameBits(exact.call('transition', shards), exact.call('transition', inputs));
  });

  it('sends open chains and totals only across the cuts that have them', () => {
    const resultsSent = (cuts: number[]) => {
      const [a, b] = [1, 0].map((dim) => cutUnevenly(exact, exact.ones(dim ? [16, 9000] : [9000, 16]), dim, cuts));
      const { collectives } = exact.trace(() => a.mm(b));
      return (
        collectives.reduce((sum, { kind, bytes }) => sum + (kind === 'sendReceive' ? bytes : 0), 0) / (4 * 16 * 16)
      );
    };
    expect(resultsSent([0, 128, 256, 4096, 9000])).toBe(3);
    expect(resultsSent([0, 128, 257, 4096, 9000])).toBe(4);
    expect(resultsSent([0, 128, 256, 8320, 9000])).toBe(5);
  });
});
