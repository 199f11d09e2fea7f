import { describe, expect, it } from 'vitest';
import { createRuntime, defineOp, type Runtime, type Tensor } from '../../src/index.js';
import { philox, wideWord } from '../reference/philox.js';
import references from '../reference/random.js';
import { assertRefuses } from '../suites/suite.js';
import { onEverySimd } from '../simd.js';

const sw = createRuntime({ seed: 0, threads: 1 });
const list = (x: Tensor) => [...x.data()];
const bytes = (x: Tensor) => Buffer.from(x.data().buffer);

/** Over the whole range of int64, `randint` shows the stream itself. */
function streamOf(count: number, place: { seed: bigint; offset: bigint }) {
  return list(sw.randint(-(2n ** 63n), 2 ** 63, [count], place)).map((value) => BigInt(value) + 2n ** 63n);
}

describe('Philox4x32-10', () => {
  const words = (text: string) => text.split(' ').map((hex) => BigInt(`0x${hex}`));

  it.each([
    ['00000000 00000000 00000000 00000000', '00000000 00000000', '6627e8d5 e169c58d bc57ac4c 9b00dbd8'],
    ['ffffffff ffffffff ffffffff ffffffff', 'ffffffff ffffffff', '408f276d 41c83b0e a20bc7c6 6d5451fd'],
    ['243f6a88 85a308d3 13198a2e 03707344', 'a4093822 299f31d0', 'd16cfe09 94fdcceb 5001e420 24126ea1'],
  ])('has the published answer for counter %s in the reference', (counter, key, answer) => {
    expect(philox(words(counter), words(key))).toEqual(words(answer));
  });

  it('starts the stream of seed 0 with the published answer', () => {
    expect(streamOf(2, { seed: 0n, offset: 0n })).toEqual([0xe169c58d6627e8d5n, 0x9b00dbd8bc57ac4cn]);
  });

  it.each([
    [0x299f31d0a4093822n, 0n],
    [-1n, 2n ** 34n - 20n],
    [5n, 2n ** 64n - 4096n],
  ])('follows the reference for seed %d from offset %d', (seed, offset) => {
    const expected = Array.from({ length: 600 }, (_, i) => wideWord({ seed, offset }, i));
    expect(streamOf(600, { seed, offset })).toEqual(expected);
  });
});

describe('a generator', () => {
  it('advances by the words of the global tensor, rounded up to a block', () => {
    const generator = sw.generator(3);
    sw.rand([3, 3], { generator, layout: sw.mesh({ a: 3 }).layout('a') });
    expect(generator.getState()).toEqual({ seed: '3', offset: '12' });
    sw.randn([3], { generator, dtype: 'float64' });
    expect(generator.getState().offset).toBe('20');
  });

  it('goes on from a state that went through JSON, in another runtime', () => {
    sw.manualSeed(2n ** 64n - 5n);
    sw.randn(7);
    const saved = JSON.stringify(sw.defaultGenerator.getState());
    const other = createRuntime();
    other.defaultGenerator.setState(JSON.parse(saved));
    expect(list(other.randn(9))).toEqual(list(sw.randn(9)));
  });

  it('stays the default one after manualSeed', () => {
    const generator = sw.defaultGenerator;
    sw.manualSeed(11);
    sw.rand(4);
    expect(generator.getState()).toEqual({ seed: '11', offset: '4' });
  });

  it('leaves the default stream alone, also through composite ops', () => {
    const [before, generator, x] = [sw.defaultGenerator.getState(), sw.generator(1), sw.ones(8)];
    sw.randnLike(x, { generator });
    sw.randintLike(x, 5, { generator });
    x.dropout(0.5, { generator });
    expect([sw.defaultGenerator.getState(), generator.getState().offset]).toEqual([before, '32']);
  });

  it.each([
    undefined,
    { seed: 1, offset: 0 },
    { seed: '1' },
    { seed: '1', offset: '2' },
    { seed: '-1', offset: '0' },
    { seed: '18446744073709551616', offset: '0' },
  ])('refuses the state %j and keeps its own', (state) => {
    const generator = sw.generator(9);
    assertRefuses(() => generator.setState(state as never), 'INVALID_ARGUMENT', /^setState: /);
    expect(generator.getState()).toEqual({ seed: '9', offset: '0' });
  });

  it('cannot be set by the leader alone', () => {
    const { defaultGenerator } = sw;
    assertRefuses(() => sw.onLeader(() => defaultGenerator.setState(defaultGenerator.getState())), 'ON_LEADER');
  });
});

describe('an explicit place', () => {
  it('gives what the stream has there, and moves no generator', () => {
    sw.manualSeed(21);
    const [first, second] = [list(sw.rand(8)), list(sw.rand(8))];
    expect(list(sw.rand([8], { seed: 21 }))).toEqual(first);
    expect(list(sw.randLike(sw.zeros(8), { seed: 21n, offset: 8 }))).toEqual(second);
    expect(list(sw.rand([8], { offset: 8 }))).toEqual(second);
    expect(sw.defaultGenerator.getState().offset).toBe('16');
  });

  it('adds nothing to the plan cache, and nor do parameters', () => {
    const x = sw.zeros(4);
    const draw = (i: number) => {
      const place = { seed: i, offset: 4 * i };
      x.bernoulli_(1 / (i + 2), place).uniform_(0, i + 0.5, place);
      sw.randintLike(x.dropout(1 / (i + 2), place), i + 1, place);
    };
    // A rule may ask whether a number is a fraction, so 0.5 and 1.5 have a plan each.
    for (const i of [0, 1]) draw(i);
    const { weight } = sw.dispatcher.planner.cache;
    for (let i = 2; i < 50; i++) draw(i);
    expect(sw.dispatcher.planner.cache.weight).toBe(weight);
  });

  it('cannot be the name of a parameter of a random op', () => {
    const op = defineOp({ name: 'noise', inputs: ['seed'], draws: () => 0, infer_layout: () => [], kernel: () => [] });
    assertRefuses(() => sw.register(op), 'PLUGIN_CONTRACT', /seed already chooses its stream/);
  });
});

describe('large draws', () => {
  const runtimes = onEverySimd(3);
  const place = { seed: 77, offset: 2 ** 34 - 4000 };
  const [rows, columns] = [37, 1031];
  const fills: [string, (x: Tensor) => Tensor][] = [
    ['uniform_', (x) => x.uniform_(-1, 2, place)],
    ['normal_', (x) => x.normal_(1, 2, place)],
    ['exponential_', (x) => x.exponential_(3, place)],
    ['bernoulli_', (x) => x.bernoulli_(0.3, place)],
    ['bernoulli', (x) => x.uniform_({ seed: 1 }).bernoulli(place)],
    ['dropout', (x) => x.normal_({ seed: 1 }).dropout(0.3, place)],
  ];

  describe.each(['float32', 'float64', 'bfloat16'] as const)('of %s', (dtype) => {
    it.each(fills)('by %s ignore the instruction set, threads, strides and cuts', (_name, fill) => {
      const cut = sw.mesh({ a: 2, b: 3 }).layout('a', 'b').withCuts(1, [0, 1, 3, columns]);
      const expected = bytes(fill(sw.zeros([rows, columns], { dtype })));
      const others = [
        ...runtimes.map((runtime) => runtime.zeros([rows, columns], { dtype })),
        ...runtimes.map((runtime) => runtime.zeros([columns, rows], { dtype }).t()),
        sw.zeros([rows, columns], { dtype, layout: cut }),
      ];
      expect(others.map((x) => bytes(fill(x)).equals(expected))).not.toContain(false);
    });
  });

  it('give a long single column its own words', () => {
    const layout = sw.mesh({ a: 3 }).layout(null, 'a');
    for (const dtype of ['float32', 'float64'] as const) {
      const [whole, split] = [undefined, layout].map((each) => sw.randn([700, 3], { ...place, dtype, layout: each }));
      expect(list(split)).toEqual(list(whole));
    }
  });

  it.each([
    [5, false],
    [300, false],
    [1500, false],
    [1100, true],
  ])('of %d categories, with replacement %s, follow the reference', (numSamples, replacement) => {
    const values = Array.from({ length: 2 * 1801 }, (_, i) => (i % 7) * 2 ** (i % 5));
    const attrs = { numSamples, replacement };
    const weights = { shape: [2, 1801], dtype: 'float32', values } as const;
    const expected = references.multinomial.reference([weights], attrs, { seed: 4n, offset: 8n }).values;
    const drawn = (runtime: Runtime, split: boolean) => {
      const layout = split ? runtime.mesh({ a: 3 }).layout(null, 'a') : undefined;
      const input = runtime.tensor(values, { shape: weights.shape, layout });
      return list(input.multinomial({ ...attrs, seed: 4, offset: 8 })).map(Number);
    };
    for (const got of [drawn(sw, false), drawn(sw, true), ...runtimes.map((runtime) => drawn(runtime, false))])
      expect(got).toEqual(expected);
  });
});

describe('edges', () => {
  it.each(['float16', 'bfloat16', 'float32'] as const)('uniform %s never reaches its upper end', (dtype) => {
    expect(sw.rand([100_000], { dtype }).amax().item()).toBeLessThan(1);
    const [from, to] = dtype === 'float32' ? [-(2 ** 23) - 4, -(2 ** 23)] : [-132, -128];
    const x = sw.empty([1000], { dtype }).uniform_(from, to);
    expect(x.amin().item()).toBe(from);
    expect(x.amax().item()).toBeLessThan(to);
  });

  it('a range or a deviation of 0 gives a constant', () => {
    expect([sw.empty(2).uniform_(3, 3).toArray(), sw.empty(2).normal_(3, 0).toArray()].flat()).toEqual([3, 3, 3, 3]);
  });

  it('randint takes both forms, and fills a narrow dtype to its ends', () => {
    expect(new Set(list(sw.randint(3, [200])))).toEqual(new Set([0n, 1n, 2n]));
    expect(new Set(list(sw.randint(-128, 128, [9000], { dtype: 'int8' }))).size).toBe(256);
    expect(sw.randintLike(sw.zeros(2), 4, 5).toArray()).toEqual([4, 4]);
  });

  it.each([5e-324, 1e-300, 1.7e308])('multinomial is fair to weights of %d', (weight) => {
    const weights = sw.tensor([weight, 0, weight], { dtype: 'float64' }).expand([2000, 3]);
    for (const replacement of [false, true]) {
      const drawn = list(weights.multinomial(1, replacement, { seed: 1 }));
      expect(drawn).not.toContain(1n);
      expect(Math.abs(drawn.filter((category) => category === 0n).length - 1000)).toBeLessThan(90);
    }
  });
});

describe('dropout', () => {
  it('returns its input, and draws nothing, when it has nothing to do', () => {
    const [x, before] = [sw.ones(4), sw.defaultGenerator.getState()];
    expect(x.dropout(0.5, false)).toBe(x);
    expect(x.dropout(0)).toBe(x);
    expect(sw.defaultGenerator.getState()).toEqual(before);
  });

  it('multiplies by 0 with p 1, as PyTorch does', () => {
    expect(sw.tensor([Infinity, NaN, -1]).dropout(1).toArray()).toEqual([NaN, NaN, -0]);
  });

  it('finds its mask again for the gradient, having kept neither input nor output', () => {
    const x = sw.tensor(Array(60).fill(1), { layout: sw.mesh({ a: 4 }).layout('a'), requiresGrad: true });
    const input = x.mul(1);
    const output = input.dropout(0.75);
    const [mask, total] = [list(output), output.sum()];
    sw.noGrad(() => [input.zero_(), output.zero_()]);
    sw.manualSeed(5);
    total.backward();
    expect(new Set(mask)).toEqual(new Set([0, 4]));
    expect(list(x.grad!)).toEqual(mask);
    expect(sw.defaultGenerator.getState().offset).toBe('0');
  });
});

describe('a refusal names its cause and leaves the stream where it was', () => {
  const [x, whole] = [sw.ones(3), sw.ones([3], { dtype: 'int32' })];
  it.each([
    [() => sw.rand([2], { dtype: 'int32' }), 'DTYPE', /rand: dtype is int32/],
    [() => sw.randnLike(whole), 'DTYPE', /randnLike: dtype is int32/],
    [() => sw.randn(2, -1), 'INVALID_ARGUMENT', /shape is \[2, -1\]/],
    [() => sw.randn(2 ** 40), 'TOO_LARGE', /bytes/],
    [() => sw.rand([2], { generator: 5 as never }), 'INVALID_ARGUMENT', /generator is 5/],
    [() => sw.randint(3, 3, [2]), 'INVALID_ARGUMENT', /low is 3 and high is 3/],
    [() => sw.randint(2.5, [2]), 'INVALID_ARGUMENT', /high is 2.5/],
    [() => sw.randint(NaN, 4, [2]), 'INVALID_ARGUMENT', /low is NaN/],
    [() => sw.randint(257, [2], { dtype: 'uint8' }), 'INVALID_ARGUMENT', /uint8 holds/],
    [() => sw.randint(2 ** 30, [2], { dtype: 'float32' }), 'INVALID_ARGUMENT', /float32 holds/],
    [() => sw.randint(x, [2]), 'SHAPE', /high has shape \[3\]/],
    [() => whole.uniform_(), 'DTYPE', /input is int32/],
    [() => x.uniform_(2, 1), 'INVALID_ARGUMENT', /from is 2/],
    [() => x.uniform_(0, NaN), 'INVALID_ARGUMENT', /to is NaN/],
    [() => x.uniform_(-3e38, 3e38), 'INVALID_ARGUMENT', /their distance/],
    [() => x.normal_(0, -1), 'INVALID_ARGUMENT', /std is -1/],
    [() => x.normal_(x), 'SHAPE', /mean has shape/],
    [() => x.exponential_(0), 'INVALID_ARGUMENT', /lambd is 0/],
    [() => x.expand([2, 3]).normal_(), 'OVERLAP', /share one place/],
    [() => x.dropout(1.5, false), 'INVALID_ARGUMENT', /dropout: p is 1.5/],
    [() => whole.dropout(), 'DTYPE', /dropout: input is int32/],
    [() => whole.multinomial(1), 'DTYPE', /input is int32/],
    [() => x.multinomial(0), 'INVALID_ARGUMENT', /numSamples is 0/],
    [() => x.multinomial(4), 'OUT_OF_RANGE', /3 categories/],
    [() => sw.ones(2, 0).multinomial(1, true), 'SHAPE', /last dim of categories/],
    [() => sw.ones(2, 2, 2).multinomial(1), 'SHAPE', /one or two dims/],
  ] as const)('%s', (body, code, message) => {
    const before = sw.defaultGenerator.getState();
    assertRefuses(body, code, message);
    expect([sw.defaultGenerator.getState(), x.toArray()]).toEqual([before, [1, 1, 1]]);
  });
});
