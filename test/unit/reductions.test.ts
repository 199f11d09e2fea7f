import { describe, expect, test } from 'vitest';
import { createRuntime, type Tensor } from '../../src/index.js';

const sw = createRuntime();
const mesh = sw.mesh({ a: 4 });
const floats = (data: number[] | number[][]) => sw.tensor(data, { dtype: 'float32' });
const zeros = (...shape: number[]) => sw.tensor(new Float32Array(shape.reduce((a, b) => a * b)), { shape });
const integers = sw.tensor([1, 2, 3, 4], { shape: [2, 2], dtype: 'int32' });
const square = integers.to('float32');

function expectClose(actual: Tensor, expected: number[]) {
  expect([...actual.data()]).toEqual(expected.map((x) => (Number.isFinite(x) ? expect.closeTo(x, 4) : x)));
}

// On four ranks, a row of three or fewer leaves a shard empty.
describe.each([
  ['standalone', (row: number[]) => floats(row)],
  ['sharded', (row: number[]) => floats(row).redistribute(mesh.layout('a'))],
])('a %s row', (_, row) => {
  test.each<[string, number[], Record<string, unknown>, number[]]>([
    ['mean', [1, 2, 9], {}, [4]],
    ['mean', [], {}, [NaN]],
    ['prod', [2, -3, 4], {}, [-24]],
    ['prod', [], {}, [1]],
    ['amax', [-Infinity, -Infinity], {}, [-Infinity]],
    ['amin', [1, NaN, -Infinity], {}, [NaN]],
    ['var', [1, 2], { correction: 0.5 }, [1 / 3]],
    ['var', [1, 2], { correction: 3 }, [Infinity]],
    ['var', [1], {}, [NaN]],
    ['var', [], { correction: -1 }, [NaN]],
    ['std', [1e7, 1e7 + 1, 1e7 + 2], {}, [1]],
    ['norm', [3, -4], { p: 'fro' }, [5]],
    ['norm', [NaN, 0, 1], { p: 0 }, [2]],
    ['norm', [1, 2, 3, 4], { p: -1 }, [0.48]],
    ['norm', [0, 1], { p: -1 }, [0]],
    ['norm', [3, -4], { p: -Infinity }, [3]],
    ['logsumexp', [], { dim: 0 }, [-Infinity]],
    ['logsumexp', [-Infinity, -Infinity], { dim: 0 }, [-Infinity]],
    ['logsumexp', [Infinity, 1], { dim: 0 }, [Infinity]],
    ['logsumexp', [Infinity, NaN], { dim: 0 }, [NaN]],
    ['logsumexp', [-Infinity, 200, 200], { dim: 0 }, [200.69315]],
    ['softmax', [-Infinity, 1000, 1002], { dim: 0 }, [0, 0.1192, 0.8808]],
    ['softmax', [-Infinity, -Infinity], { dim: 0 }, [NaN, NaN]],
    ['softmax', [Infinity, 1], { dim: 0 }, [NaN, NaN]],
    ['logSoftmax', [-Infinity, 0, 200], { dim: 0 }, [-Infinity, -200, 0]],
    ['cumsum', [1, 2, 3], { dim: 0 }, [1, 3, 6]],
    ['cumprod', [2, 3, 0, Infinity], { dim: 0 }, [2, 6, 0, NaN]],
    ['layerNorm', [1e6, 1e6 + 2], { normalizedShape: [2] }, [-1, 1]],
    ['rmsNorm', [1e-4], { normalizedShape: [1] }, [0.2782]],
    ['rmsNorm', [Infinity, 1], { normalizedShape: [2] }, [NaN, 0]],
  ])('has the %s of %o with %o', (name, values, attrs, expected) => {
    expectClose(sw.call(name, [row(values)], attrs), expected);
  });

  test('has its extreme at the first of ties, or at the first NaN', () => {
    expect(row([1, 7, 0, 7, 7]).argmax().item()).toBe(1n);
    expect(row([-Infinity, 2, NaN, NaN, 0]).argmin().item()).toBe(2n);
    expect(row([-Infinity, -Infinity]).argmax().item()).toBe(0n);
    expect(row([0, -0]).argmin().item()).toBe(0n);
  });

  test('of 16-bit floats is rounded once', () => {
    const x = row([2048, 1, 1, 1, 1]).to('float16');
    expect(x.sum().item()).toBe(2052);
    expect(x.mean().item()).toBe(410.5);
    expect(x.cumsum(0).toArray()).toEqual([2048, 2048, 2050, 2052, 2052]);
  });
});

test('max takes nothing, a dim or a tensor', () => {
  const x = floats([
    [1, 5, 5],
    [7, 2, 0],
  ]);
  const [values, indices] = x.max(1);
  expect([values.toArray(), indices.toArray()]).toEqual([
    [5, 7],
    [1n, 0n],
  ]);
  expect(x.max().item()).toBe(7);
  expect(sw.min(x, { dim: 0, keepdim: true })[1].toArray()).toEqual([[0n, 1n, 1n]]);
  expect([...x.max(floats([3, 3, 3])).data()]).toEqual([3, 5, 5, 7, 3, 3]);
});

test('an index into the flattened tensor is global when the last dim is sharded', () => {
  const x = floats([
    [0, 0, 0, 9],
    [9, 0, 0, 0],
  ]).redistribute(mesh.layout(null, 'a'));
  expect(x.argmax({ keepdim: true }).toArray()).toEqual([[3n]]);
});

test('var, though a reserved word, is a function, a method and a name', () => {
  expect(sw.var(square, 0, { correction: 0, keepdim: true }).toArray()).toEqual([[1, 1]]);
  expect(square.var(1).toArray()).toEqual([0.5, 0.5]);
  expect(sw.call('var', [square], { correction: 0 }).item()).toBe(1.25);
});

test('results have the dtypes that PyTorch gives', () => {
  const [bools, bytes] = [integers.to('bool'), integers.to('uint8')];
  const dtypes = (...results: Tensor[]) => [...new Set(results.map(({ dtype }) => dtype))];
  expect(dtypes(bools.sum(), bytes.prod(), bools.cumsum(0), bytes.cumprod(0), square.countNonzero())).toEqual([
    'int64',
  ]);
  expect(dtypes(integers.logsumexp(0), integers.mean({ dtype: 'float32' }), integers.softmax(0, 'float32'))).toEqual([
    'float32',
  ]);
  expect(dtypes(bytes.any(), bytes.all(0))).toEqual(['uint8']);
  expect(dtypes(square.any(), integers.all(), bools.max(0)[0])).toEqual(['bool']);
  expect(square.to('bfloat16').layerNorm(2, floats([1, 2])).dtype).toBe('bfloat16');
});

test('an empty list of dims is every dim, but none for any and all', () => {
  expect([square.sum([]).shape, square.any([]).shape]).toEqual([[], [2, 2]]);
});

test('an extreme needs elements only along the reduced dim', () => {
  expect(zeros(0, 3).argmax(1).shape).toEqual([0]);
  expect(zeros(0, 3).norm(Infinity, 1).shape).toEqual([0]);
});

test('a tensor without elements needs no memory, however long its other dims', () => {
  const x = zeros(2 ** 40, 0);
  expect([x.sum().item(), x.prod().item(), x.norm().item(), x.var().item()]).toEqual([0, 1, 0, NaN]);
  expect([x.softmax(1).shape, x.layerNorm(x.shape).shape]).toEqual([x.shape, x.shape]);
});

test.each<[RegExp, () => unknown]>([
  [/^mean: input is int32/, () => integers.mean()],
  [/^mean: dtype is int32/, () => square.mean({ dtype: 'int32' })],
  [/^std: input is int32/, () => integers.std()],
  [/^softmax: input is int32/, () => integers.softmax(0)],
  [/^softmax: dim is 2, which is out of range/, () => square.softmax(2)],
  [/^sum: dim is \[0, -2\], which repeats/, () => square.sum([0, -2])],
  [/^max: input has shape \[0, 3\]/, () => zeros(0, 3).max(0)],
  [/^amin: input has shape \[0, 3\]/, () => zeros(0, 3).amin()],
  [/^argmax: input has shape \[0, 3\]/, () => zeros(0, 3).argmax()],
  [/^argmax: input is bool/, () => integers.to('bool').argmax()],
  [/^max: dim is 0, but other is given/, () => sw.call('max', [square, square], { dim: 0 })],
  [/^min: keepdim is true, but there is no dim/, () => sw.call('min', [square], { keepdim: true })],
  [/^norm: input has shape \[0\]/, () => zeros(0).norm(-1)],
  [/^norm: p is NaN/, () => square.norm(NaN)],
  [/^norm: dtype is float16, which cannot hold/, () => square.norm({ dtype: 'float16' })],
  [/^cumsum: dtype is bool/, () => square.cumsum(0, { dtype: 'bool' })],
  [/^layerNorm: normalizedShape is \[\]\. Pass the lengths/, () => square.layerNorm([])],
  [/^layerNorm: normalizedShape is \[3\], but input/, () => square.layerNorm([3])],
  [/^layerNorm: bias has shape \[1, 2\]/, () => square.layerNorm([2], null, zeros(1, 2))],
  [/^layerNorm: input is float32, weight is float64/, () => square.layerNorm([2], zeros(2).to('float64'))],
  [/^rmsNorm: weight is int32/, () => square.rmsNorm([2, 2], integers)],
])('refuses with %s', (message, call) => {
  expect(call).toThrow(message);
});

describe('along a sharded dim', () => {
  const collectivesOf = (length: number, call: (x: Tensor) => unknown) => {
    const x = zeros(3, length).redistribute(mesh.layout(null, 'a'));
    return sw.trace(() => call(x)).collectives;
  };
  const [join, stack] = ['allReduce', 'allGather'];

  test.each<[string, string[], (x: Tensor) => unknown]>([
    ['mean', [], (x) => x.mean(1)],
    ['amax', [], (x) => x.amax(1)],
    ['any', [], (x) => x.any(1)],
    ['prod', [stack], (x) => x.prod(1)],
    ['cumsum', [stack], (x) => x.cumsum(1)],
    ['cumprod', ['sendReceive', 'sendReceive', 'sendReceive', 'broadcast'], (x) => x.cumprod(1)],
    ['norm', [join], (x) => x.norm(3, 1)],
    ['max', [join, join], (x) => x.max(1)],
    ['argmin', [join, join], (x) => x.argmin()],
    ['var', [join, join], (x) => x.var(1)],
    ['logsumexp', [join, join], (x) => x.logsumexp(1)],
    ['softmax', [join, join], (x) => x.softmax(1)],
    ['layerNorm', [join, join], (x) => x.layerNorm(x.shape[1], zeros(x.shape[1]))],
    ['rmsNorm', [join], (x) => x.rmsNorm(x.shape[1])],
  ])('%s makes the collectives %o, whose size does not grow with the rows', (_, kinds, call) => {
    const [short, long] = [collectivesOf(8, call), collectivesOf(800, call)];
    expect(long.map(({ kind }) => kind)).toEqual(kinds);
    expect(long.map(({ bytes }) => bytes)).toEqual(short.map(({ bytes }) => bytes));
  });
});

test('a sharded weight is gathered rather than whole rows split', () => {
  const weight = zeros(8).redistribute(mesh.layout('a'));
  const { result, collectives } = sw.trace(() => zeros(3, 8).layerNorm(8, weight));
  expect(result.layout.dims).toEqual([[], []]);
  expect(collectives.map(({ kind }) => kind)).toEqual(['allGather']);
});
