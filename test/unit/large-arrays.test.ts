/** The paths that kernels take only for arrays beyond the caches, or for many short rows. */
import { describe, expect, it } from 'vitest';
import { usableSimds } from '../../src/device/cpu/addon.js';
import { openCpu } from '../../src/device/open.js';
import { dtypeCode } from '../../src/dtype.js';
import { createRuntime, local, type Tensor } from '../../src/index.js';
import { runtimeOn } from '../simd.js';

const sw = createRuntime({ threads: 2, seed: 0 });
const runtimes = usableSimds().map((simd) => [simd, runtimeOn(simd, 2)] as const);

const NORMALIZING = { normalizedShape: [1001], eps: 1e-5, centers: true };

const bytesOf = (x: Tensor) => Buffer.from(x.data().buffer);
const same = (a: Tensor, b: Tensor) => bytesOf(a).equals(bytesOf(b));

// The portable kernels never write past the caches.
describe.each(runtimes.slice(runtimes.length > 1 ? 1 : 0))(
  'a large result of the %s kernels has the bits of its small pieces',
  (_, runtime) => {
    // Rows that start at every offset within a cache line.
    const x = runtime.randn([4203, 1001], { seed: 0 });

    it.each<[string, (rows: Tensor) => Tensor]>([
      ['layerNorm', (rows) => rows.layerNorm([1001])],
      ['softmax', (rows) => rows.softmax(-1)],
      ['logSoftmax', (rows) => rows.logSoftmax(-1)],
      ['gelu', (rows) => rows.gelu()],
      ['add', (rows) => rows.add(rows)],
      ['a number', (rows) => rows.mul(3)],
      ['a comparison', (rows) => rows.lt(rows.neg())],
      ['where', (rows) => runtime.where(rows.gt(0), rows, rows.neg())],
      ['sin, with a few huge angles', (rows) => rows.mul(1e4).sin()],
      ['the gradient of softmax', (rows) => runtime.call('softmaxBackward', [rows, rows.neg()], { dim: 1 }) as Tensor],
      ['softmax in float64', (rows) => rows.to('float64').softmax(-1)],
      ['int16', (rows) => rows.mul(100).to('int16').repeat([1, 2]).neg()],
      [
        'the gradients of layerNorm',
        (rows) => runtime.cat(runtime.call('normalizeBackward', [rows.neg(), rows], NORMALIZING) as Tensor[], 1),
      ],
      ['clone', (rows) => rows.clone()],
    ])('for %s', (_, op) => {
      const pieces = x.split(100).map((piece) => bytesOf(op(piece)));
      expect(bytesOf(op(x)).equals(Buffer.concat(pieces))).toBe(true);
    });
  },
);

describe.each(runtimes)('with the %s kernels', (simd, runtime) => {
  it.each([
    ['neg', [dtypeCode('float32')], -2],
    ['softmaxRows', [1], Math.fround(1 / 1001)],
  ])('%s writes nothing around a large output that starts within a cache line', (kernel, scalars, value) => {
    const [device, shape] = [openCpu(2, simd), [4203, 1001]];
    const size = shape[0] * shape[1];
    const store = local.full(device, [size + 40], 7, 'float32');
    device.launch(kernel, [store.narrow(0, 19, size).reshape(shape), local.full(device, shape, 2, 'float32')], scalars);
    expect(store.memory('float32').findIndex((x, i) => x !== (i >= 19 && i < 19 + size ? value : 7))).toBe(-1);
  });

  it.each([16, 272, 100])('a large embedding of width %d has the row of each index', (width) => {
    const [rows, count] = [97, Math.ceil(2 ** 21 / width)];
    const ids = Array.from({ length: count }, (_, i) => (i * i) % rows);
    const table = runtime.arange(rows * width, { dtype: 'float32' }).reshape(rows, width);
    const got = runtime.embedding(runtime.tensor(ids, { dtype: 'int64' }), table).data() as Float32Array;
    expect(got.findIndex((x, i) => x !== ids[Math.floor(i / width)] * width + (i % width))).toBe(-1);
  });

  it('a large embedding mixes the rows of a sharded table with absent ones', () => {
    const [rows, width, count] = [97, 64, 2 ** 15];
    const ids = Array.from({ length: count }, (_, i) => (i * i) % rows);
    const layout = runtime.mesh({ p: 2 }).layout('p');
    const wide = runtime.arange(rows * (width + 1), { dtype: 'float32' }).reshape(rows, width + 1);
    const table = wide.redistribute(layout).narrow(1, 1, width);
    const got = runtime.embedding(runtime.tensor(ids, { dtype: 'int64' }), table).data() as Float32Array;
    expect(got.findIndex((x, i) => x !== ids[Math.floor(i / width)] * (width + 1) + 1 + (i % width))).toBe(-1);
  });

  it.each(['uint8', 'int16', 'float32', 'int64'] as const)(
    'a long fill of %s reaches every element and no other',
    (dtype) => {
      const length = 2 ** 20 + 5;
      const x = runtime.zeros([length + 2], { dtype });
      x.narrow(0, 1, length).fill_(3);
      const wrong = (x.data() as Uint8Array).findIndex((value, i) => Number(value) !== (i >= 1 && i <= length ? 3 : 0));
      expect(wrong).toBe(-1);
    },
  );

  it.each([
    [11, 1091],
    [1, 9 * 16384 + 77],
    [1, 8 * 16384],
  ])('%d long rows of %d each get their own sum', (rows, length) => {
    const values = Float32Array.from({ length: rows * (length + 3) }, (_, i) => (i * i) % 1009);
    const sumOf = (row: number) =>
      values
        .subarray(row * (length + 3) + 1)
        .subarray(0, length)
        .reduce((a, b) => a + b);
    const sums = runtime
      .tensor(values, { shape: [rows, length + 3] })
      .narrow(1, 1, length)
      .sum(1);
    expect(sums.toArray()).toEqual(Array.from({ length: rows }, (_, row) => Math.fround(sumOf(row))));
  });
});

it.each([8, 9, 33, 64])('short rows of %d are copied to their places', (width) => {
  const [batch, heads, length] = [3, 4, 50];
  const x = sw.arange(batch * heads * length * width, { dtype: 'float32' }).reshape(batch, heads, length, width);
  const at = (b: number, l: number, h: number, e: number) => ((b * heads + h) * length + l) * width + e;
  const each = <T>(n: number, item: (i: number) => T) => Array.from({ length: n }, (_, i) => item(i));
  const expected = each(batch, (b) => each(length, (l) => each(heads, (h) => each(width, (e) => at(b, l, h, e)))));
  expect(x.transpose(1, 2).contiguous().toArray()).toEqual(expected);

  const back = sw.zerosLike(x);
  back.transpose(1, 2).copy_(sw.tensor(expected));
  expect(same(back, x)).toBe(true);
});
