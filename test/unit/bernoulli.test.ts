import { describe, expect, it } from 'vitest';
import { DTYPES } from '../../src/dtype.js';
import { createRuntime, type Tensor } from '../../src/index.js';
import { word, type Stream } from '../reference/philox.js';
import { sizeOf } from '../reference/plain.js';
import { assertRefuses } from '../suites/suite.js';

const sw = createRuntime({ seed: 0 });
const mesh = sw.mesh({ a: 3 });
const numbers = (x: Tensor) => [...x.data()].map(Number);
const flips = (count: number, p: number, stream: Stream) =>
  Array.from({ length: count }, (_, i) => Number((Number(word(stream, i)) + 0.5) / 2 ** 32 < p));

describe('the grid', () => {
  const SHAPES = Array.from({ length: 9 }, (_, ndim) => [5, 2, 1, 3, 1, 2, 1, 2].slice(0, ndim)).concat([[3, 0, 2]]);
  const STREAMS = [
    { seed: 0n, offset: 0n },
    { seed: -(2n ** 63n), offset: 4n },
    { seed: 2n ** 63n - 1n, offset: 2n ** 40n },
  ];
  const CASES = SHAPES.flatMap((shape) =>
    [0, 0.1, 0.5, 0.999, 1].flatMap((p) =>
      STREAMS.map((stream) => ({ shape, p, stream, expected: flips(sizeOf(shape), p, stream) })),
    ),
  );

  it.each(DTYPES)(`has the reference's flips in ${CASES.length} cases of %s`, (dtype) => {
    for (const { shape, p, stream, expected } of CASES) {
      const fresh = sw.ones(shape, { dtype }).bernoulli(p, stream);
      const sharded = sw.ones(shape, { dtype, layout: shape.length > 0 ? mesh.layout('a') : mesh.layout() });
      sharded.bernoulli_(sw.full(shape, p, { dtype: 'float64' }), stream);
      const got = [fresh.dtype, fresh.shape, numbers(fresh), numbers(sharded)];
      expect(got, `[${shape}], p ${p}, offset ${stream.offset}`).toEqual([dtype, shape, expected, expected]);
    }
  });
});

describe('bernoulli_', () => {
  it.each([0, 0.5, 1])('with p %d writes only the elements of a view', (p) => {
    const base = sw.full([6, 5], 7, { dtype: 'float32', layout: mesh.layout('a') });
    base.narrow(1, 1, 2).t().bernoulli_(p, { seed: 3 });
    const drawn = flips(12, p, { seed: 3n, offset: 0n });
    expect(base.toArray()).toEqual([0, 1, 2, 3, 4, 5].map((row) => [7, drawn[row], drawn[6 + row], 7, 7]));
  });

  it('leaves the stream in one place whatever p is', () => {
    const offsets = [0, 0.4, 1].map((p) => {
      const generator = sw.generator(1);
      sw.zeros(10).bernoulli_(p, { generator });
      return generator.getState().offset;
    });
    expect(offsets).toEqual(['12', '12', '12']);
  });

  it('has a p of 0.5 by default', () => {
    expect(numbers(sw.zeros(40).bernoulli_({ seed: 2 }))).toEqual(flips(40, 0.5, { seed: 2n, offset: 0n }));
  });

  it('may take its probabilities from its destination', () => {
    const x = sw.rand(2000);
    const expected = numbers(x.bernoulli({ seed: 1 }));
    expect(numbers(x.bernoulli_(x, { seed: 1 }))).toEqual(expected);
  });

  it('decides the one word in 2^32 next to p alike for a number and a tensor', () => {
    const edge = (Number(word({ seed: 0n, offset: 0n }, 0)) + 0.5) / 2 ** 32;
    for (const [p, hit] of [
      [edge, 0],
      [edge + 2 ** -50, 1],
    ]) {
      const forms = [p, sw.full([2], p, { dtype: 'float64' })];
      expect(forms.map((form) => numbers(sw.zeros(2).bernoulli_(form, { seed: 0 }))[0])).toEqual([hit, hit]);
    }
  });
});

describe('a refusal writes nothing and leaves the stream where it was', () => {
  const x = sw.full([2, 3], 7, { dtype: 'float32', layout: mesh.layout(null, 'a') });
  const spread = (values: number[]) => sw.tensor(values, { layout: mesh.layout('a') });
  it.each([
    [() => x.bernoulli_(-0.1), 'INVALID_ARGUMENT', /bernoulli_: p is -0.1/],
    [() => x.bernoulli_(1 + 2 ** -52), 'INVALID_ARGUMENT', /p is 1.0000000000000002/],
    [() => x.bernoulli_(NaN), 'INVALID_ARGUMENT', /p is NaN/],
    [() => x.bernoulli(Infinity), 'INVALID_ARGUMENT', /p is Infinity/],
    [() => sw.zeros(0).bernoulli_(2), 'INVALID_ARGUMENT', /p is 2/],
    [() => x.bernoulli_(spread([0.5, NaN, 2])), 'INVALID_ARGUMENT', /p\[1\] is NaN/],
    [() => x.bernoulli_(spread([0, 1, -0.5])), 'INVALID_ARGUMENT', /p\[2\] is -0.5/],
    [() => x.bernoulli(), 'INVALID_ARGUMENT', /input\[0, 0\] is 7/],
    [() => x.bernoulli_('0.5' as never), 'INVALID_ARGUMENT', /p is '0.5'/],
    [() => x.bernoulli_(sw.ones([3], { dtype: 'int64' })), 'DTYPE', /p is int64/],
    [() => sw.ones([3], { dtype: 'bool' }).bernoulli(), 'DTYPE', /holds the probabilities/],
    [() => x.bernoulli_(sw.ones(2)), 'SHAPE', /p has shape \[2\]/],
    [() => x.bernoulli(sw.ones(1, 2, 3)), 'SHAPE', /does not broadcast/],
    [() => x.expand([2, 2, 3]).bernoulli_(), 'OVERLAP', /share one place/],
    [() => x.bernoulli_(0.5, { seed: 1, offset: 6 }), 'INVALID_ARGUMENT', /offset is 6/],
    [() => x.bernoulli_(0.5, { offset: -4 }), 'INVALID_ARGUMENT', /offset is -4/],
    [() => x.bernoulli_(1, { offset: 2n ** 64n }), 'INVALID_ARGUMENT', /offset is 18446744073709551616n/],
    [() => x.bernoulli_(0.5, { seed: 0.5 }), 'INVALID_ARGUMENT', /seed is 0.5/],
    [() => x.bernoulli_(0, { seed: 2n ** 64n }), 'INVALID_ARGUMENT', /seed is 18446744073709551616n/],
    [() => x.bernoulli_(0.5, { seed: 1, generator: sw.generator(1) }), 'INVALID_ARGUMENT', /Pass only one/],
  ] as const)('%s', (body, code, message) => {
    const before = sw.defaultGenerator.getState();
    assertRefuses(body, code, message);
    expect([sw.defaultGenerator.getState(), numbers(x)]).toEqual([before, [7, 7, 7, 7, 7, 7]]);
  });
});
