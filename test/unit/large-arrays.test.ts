/** The paths that kernels take only for arrays beyond the caches, or for many short rows. */
import { describe, expect, it } from 'vitest';
import { createRuntime, type Tensor } from '../../src/index.js';

const sw = createRuntime({ threads: 2, seed: 0 });

const bytesOf = (x: Tensor) => Buffer.from(x.data().buffer);
const same = (a: Tensor, b: Tensor) => bytesOf(a).equals(bytesOf(b));

describe('a result that is written past the caches has the bits of its small pieces', () => {
  // Rows that start at every offset within a cache line.
  const x = sw.randn([4203, 1001]);

  it.each<[string, (rows: Tensor) => Tensor]>([
    ['layerNorm', (rows) => rows.layerNorm([1001])],
    ['softmax', (rows) => rows.softmax(-1)],
    ['logSoftmax', (rows) => rows.logSoftmax(-1)],
    ['gelu', (rows) => rows.gelu()],
    ['add', (rows) => rows.add(rows)],
    ['clone', (rows) => rows.clone()],
  ])('for %s', (_, op) => {
    const pieces = x.split(100).map((piece) => bytesOf(op(piece)));
    expect(bytesOf(op(x)).equals(Buffer.concat(pieces))).toBe(true);
  });
});

it.each(['uint8', 'float32', 'int64'] as const)('a long fill of %s reaches every element and no other', (dtype) => {
  const x = sw.zeros([200_003], { dtype });
  x.narrow(0, 1, 200_001).fill_(1);
  expect([x.sum(), x.get(0), x.get(-1)].map((each) => Number(each.item()))).toEqual([200_001, 0, 0]);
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
