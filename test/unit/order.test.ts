import { describe, expect, it } from 'vitest';
import { DTYPES } from '../../src/dtype.js';
import { createRuntime, type Tensor } from '../../src/index.js';
import { assertRefuses } from '../suites/suite.js';

const sw = createRuntime({ seed: 0, threads: 3 });
const numbers = (x: Tensor) => [...x.data()].map(Number);

describe("PyTorch's values", () => {
  const odd = sw.tensor([1, NaN, 0, -0, 0, Infinity, NaN]);

  it('have NaN greatest and the zeros equal, in a stable order', () => {
    expect(odd.sort({ descending: true, stable: true }).map(numbers)).toEqual([
      [NaN, NaN, Infinity, 1, 0, -0, 0],
      [1, 6, 5, 0, 2, 3, 4],
    ]);
    expect(odd.argsort().toArray()).toEqual([2n, 3n, 4n, 0n, 5n, 1n, 6n]);
    expect(numbers(odd.topk(3)[1])).toEqual([1, 6, 5]);
    expect(numbers(odd.topk(2, 0, false, false)[0])).toEqual([0, -0]);
  });

  it('keep a 0-d tensor 0-d', () => {
    const x = sw.tensor(3);
    for (const result of [x.sort(), x.topk(1), x.topk(0)]) expect(result.map((y) => y.toArray())).toEqual([3, 0n]);
  });

  it('of searchsorted come in every form', () => {
    const sequence = sw.tensor([1, 3, 5, 7, 9, 2, 4, 6, 8, 10], { shape: [2, 5], dtype: 'int64' });
    const values = sw.tensor([3, 6, 9, 3, 6, 9], { shape: [2, 3], dtype: 'int64' });
    expect(numbers(sw.searchsorted(sequence, values))).toEqual([1, 3, 4, 1, 2, 4]);
    expect(numbers(sw.searchsorted(sequence, values, { side: 'right' }))).toEqual([2, 3, 5, 1, 3, 4]);
    expect(sw.searchsorted(sequence, values, { right: true, outInt32: true }).data()).toEqual(
      Int32Array.of(2, 3, 5, 1, 3, 4),
    );
    expect(sw.searchsorted(sw.tensor([1n, 2n, 3n]), 2.5).toArray()).toBe(2n);
    expect(sw.searchsorted(sw.tensor([0.1, 0.2]), 0.1, { right: true }).toArray()).toBe(1n);
    expect(sw.searchsorted(sw.tensor([9, 1, 5]), 6, { sorter: sw.tensor([1n, 2n, 0n]) }).toArray()).toBe(2n);
    expect(numbers(sw.bucketize(sw.tensor([NaN, 2, -Infinity]), sw.tensor([1, 2, 3])))).toEqual([3, 1, 0]);
  });
});

describe('searchsorted', () => {
  it.each([[[5, 1, 4, 2, 3, 0]], [[3, 4, 5, 0, 1, 2]], [[0, 1, NaN, 3, 4, 5]]])(
    'counts the elements of the unsorted %j on every mesh, whatever the sorter',
    (data) => {
      const sought = [-1, 0.5, 1.5, 2.5, 3.5, 4.5, 6];
      const expected = sought.map((value) => data.filter((element) => element < value).length);
      for (const layout of [undefined, ...[2, 3, 6].map((p) => sw.mesh({ p }).layout('p'))]) {
        const sequence = sw.tensor(data, { layout });
        for (const sorter of [undefined, sw.arange(6), sw.zeros([6], { dtype: 'int64' })])
          expect(numbers(sw.searchsorted(sequence, sw.tensor(sought), { sorter }))).toEqual(expected);
      }
    },
  );

  it('looks at the order again after a write', () => {
    const sequence = sw.tensor([1, 2, 3, 4]);
    expect(sw.searchsorted(sequence, 2.5).item()).toBe(2n);
    sequence.set(':2', 9);
    expect(sw.searchsorted(sequence, 5).item()).toBe(2n);
    sequence.set(0, 0);
    expect(sw.searchsorted(sequence, 5).item()).toBe(3n);
  });

  it('does not wrap a number into a narrow dtype', () => {
    expect(sw.searchsorted(sw.tensor([1, 50, 100], { dtype: 'int8' }), 256).item()).toBe(3n);
  });

  it('tells int64 values apart that a double cannot', () => {
    const big = 2n ** 62n;
    expect(sw.searchsorted(sw.tensor([big, big + 1n, big + 2n]), big + 2n).item()).toBe(2n);
  });

  it('takes the NaN at the end of a sorted sequence as above every number', () => {
    expect(numbers(sw.searchsorted(sw.tensor([1, 2, NaN, NaN]), sw.tensor([1.5, Infinity, NaN])))).toEqual([1, 2, 4]);
  });

  it.each(DTYPES.slice(1))('counts right among many values of %s', (dtype) => {
    const [sequence] = sw.randint(5, 100, [3, 301], { dtype }).sort();
    const values = sw.randint(110, [3, 1500], { dtype });
    const [row, sought] = [sequence.unsqueeze(1), values.unsqueeze(2)];
    expect(numbers(sw.searchsorted(sequence, values))).toEqual(numbers(row.lt(sought).sum(-1)));
    expect(numbers(sw.searchsorted(sequence, values, { right: true }))).toEqual(numbers(row.le(sought).sum(-1)));
  });
});

describe('long rows', () => {
  function check(x: Tensor, ks: number[]) {
    const values = numbers(x);
    for (const descending of [false, true]) {
      const order = [...values.keys()].sort((a, b) => (descending ? values[b] - values[a] : values[a] - values[b]));
      const expected = (k: number) => String([order.slice(0, k).map((i) => values[i]), order.slice(0, k)]);
      expect(String(x.sort(0, descending).map(numbers)) === expected(values.length), 'sort').toBe(true);
      for (const k of ks) expect(String(x.topk(k, 0, descending).map(numbers)), `k ${k}`).toBe(expected(k));
    }
  }

  it.each(DTYPES)('of %s agree with a plain stable sort, through a strided view', (dtype) => {
    for (const length of [64, 65, 2100]) {
      const scale = dtype === 'int64' || dtype === 'int32' ? 1e8 : 40;
      const x = sw.randn([length, 2], { dtype: 'float64' }).mul(scale).to(dtype).select(1, 1);
      check(x, dtype === 'bool' ? [] : [1, 4, 64, 65, 130, 900].filter((k) => k <= length));
    }
  });

  it('keep the first of ties when the values only ever improve', () => {
    check(sw.arange(3000).div(3, { roundingMode: 'floor' }), [2, 100]);
  });

  it('stay stable when threads share one', () => {
    check(sw.randint(-3000, 3000, [100_000], { dtype: 'int32' }), [10]);
  });

  it('are shared out among threads', () => {
    const x = sw.randn(200, 300);
    const [values, indices] = x.sort(0);
    expect(
      values
        .narrow(0, 1, 199)
        .ge(values.narrow(0, 0, 199))
        .all()
        .item(),
    ).toBe(true);
    expect(x.gather(0, indices).eq(values).all().item()).toBe(true);
    expect(numbers(x.topk(3, 0, false)[1])).toEqual(numbers(indices.narrow(0, 0, 3)));
  });
});

it('gradients go back to where the values came from', () => {
  const x = sw.tensor([5, 9, 1, 9, 3], { layout: sw.mesh({ a: 3 }).layout('a'), requiresGrad: true });
  const gradient = (y: Tensor) => numbers(sw.grad([y.mul(sw.arange(1, y.numel() + 1)).sum()], [x])[0]);
  expect(gradient(x.sort()[0])).toEqual([3, 4, 1, 5, 2]);
  expect(gradient(x.topk(3)[0])).toEqual([3, 1, 0, 2, 0]);
});

describe('refusals', () => {
  const [row, flags] = [sw.tensor([1, 2]), sw.tensor([false, true])];
  const spread = (values: bigint[]) => sw.tensor(values, { layout: sw.mesh({ a: 2 }).layout('a') });
  it.each([
    [() => row.topk(3), 'OUT_OF_RANGE', /topk: k is 3, but dim 0 has length 2/],
    [() => row.topk(-1), 'INVALID_ARGUMENT', /k is -1/],
    [() => flags.topk(1), 'DTYPE', /input is bool/],
    [() => row.argsort(1), 'OUT_OF_RANGE', /argsort: dim is 1/],
    [() => sw.searchsorted(sw.tensor(1), row), 'SHAPE', /0-d/],
    [() => sw.searchsorted(sw.ones(1, 2), 1), 'SHAPE', /pass a 1-d sequence/],
    [() => sw.searchsorted(sw.ones(1, 2), sw.ones(2, 1)), 'SHAPE', /all but their last dims/],
    [() => sw.searchsorted(flags, flags), 'DTYPE', /are bool/],
    [() => sw.searchsorted(row, 1, { side: 'left', right: true }), 'INVALID_ARGUMENT', /side is 'left'/],
    [() => sw.searchsorted(row, 1, { side: 'up' as never }), 'INVALID_ARGUMENT', /side is 'up'/],
    [() => sw.searchsorted(row, 1, { sorter: row }), 'DTYPE', /sorter is float32/],
    [() => sw.searchsorted(row, 1, { sorter: spread([0n]) }), 'SHAPE', /sorter has shape \[1\]/],
    [() => sw.searchsorted(row, 1, { sorter: spread([0n, 2n]) }), 'OUT_OF_RANGE', /sorter\[1\] is 2/],
    [() => sw.searchsorted(row, 1, { sorter: spread([-1n, 0n]) }), 'OUT_OF_RANGE', /sorter\[0\] is -1/],
    [() => sw.searchsorted(sw.ones(1).expand([2 ** 31]), 1, { outInt32: true }), 'DTYPE', /int32 cannot count/],
    [() => sw.bucketize(row, sw.ones(1, 2)), 'SHAPE', /bucketize: boundaries has shape \[1, 2\]/],
  ] as const)('%s', (body, code, message) => assertRefuses(body, code, message));
});
