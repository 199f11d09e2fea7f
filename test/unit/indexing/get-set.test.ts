import { describe, expect, test } from 'vitest';
import type { Index } from '../../../src/index.js';
import { counting, expectRefusal, flat, kinds, LAYOUTS, longs, mesh, moved, sw } from './fixture.js';

const [T, F] = [true, false];

// NumPy's results on arange(24).reshape(2, 3, 4).
const CASES: [string, Index[], number[], number[]][] = [
  ['integers', [1, -1, 2n], [], [22]],
  ['ranges with steps', [':', '::2', '1:-1'], [2, 2, 2], [1, 2, 9, 10, 13, 14, 21, 22]],
  ['a range as an object', [{ start: 1 }, { end: 99, step: 2 }, 0], [1, 2], [12, 20]],
  ['an empty range', [0, '2:1'], [0, 4], []],
  ['an ellipsis and new axes', [null, '...', 3, null], [1, 2, 3, 1], [3, 7, 11, 15, 19, 23]],
  ['a list', [':', [2, 0], ':1'], [2, 2, 1], [8, 0, 20, 12]],
  ['lists that broadcast', [1, [[0], [2]], [-1, 0]], [2, 2], [15, 12, 23, 20]],
  ['lists that a range separates', [[1, 0], ':', [0, 3]], [2, 3], [12, 16, 20, 3, 7, 11]],
  ['an integer that a range separates from a list', [0, ':', [1, 2]], [2, 3], [1, 5, 9, 2, 6, 10]],
  ['lists that an empty ellipsis separates', [':', [0, 1, 2], '...', [3]], [3, 2], [3, 15, 7, 19, 11, 23]],
  ['a typed array', [0, 0, Int32Array.of(3, 1)], [2], [3, 1]],
  ['an empty list', [[]], [0, 3, 4], []],
  ['a mask on a later dim', ['...', [F, T, F, F]], [2, 3, 1], [1, 5, 9, 13, 17, 21]],
  [
    'a mask on two dims',
    [
      [
        [F, T, F],
        [F, F, T],
      ],
      '2:',
    ],
    [2, 2],
    [6, 7, 22, 23],
  ],
  ['a mask beside a list', [[T, T], 1, [0, 3]], [2], [4, 19]],
  ['a 0-d mask', [1, 2, T], [1, 4], [20, 21, 22, 23]],
  ['a false 0-d mask', [F], [0, 2, 3, 4], []],
];

describe.each(CASES)('%s', (_name, indices, shape, picked) => {
  test('are read as NumPy reads them', () => {
    for (const layout of LAYOUTS) {
      const result = counting([2, 3, 4], layout).get(...indices);
      expect([result.shape, flat(result)]).toEqual([shape, picked]);
    }
  });

  test('are written where they are read, and nowhere else', () => {
    const all = flat(counting([24]));
    for (const layout of LAYOUTS) {
      const x = counting([2, 3, 4], layout).set(
        indices,
        counting(shape, shape.length > 0 ? mesh.layout('a') : undefined).add(100),
      );
      expect(flat(x)).toEqual(all.map((i) => (picked.includes(i) ? 100 + picked.indexOf(i) : i)));
      expect(flat(x.set(indices, -1))).toEqual(all.map((i) => (picked.includes(i) ? -1 : i)));
    }
  });

  test('pass gradients', () => {
    const all = flat(counting([24]));
    for (const layout of LAYOUTS.slice(0, 2)) {
      const x = sw.tensor(all, { shape: [2, 3, 4], dtype: 'float32', layout, requiresGrad: true });
      const value = sw.tensor(picked, { shape, dtype: 'float32', requiresGrad: true });
      const [read] = sw.grad(
        [
          x
            .get(...indices)
            .mul(counting(shape).add(1))
            .sum(),
        ],
        [x],
      );
      expect(flat(read)).toEqual(all.map((i) => picked.indexOf(i) + 1));
      const [kept, written] = sw.grad(
        [
          x
            .clone()
            .set(indices, value)
            .mul(counting([2, 3, 4]))
            .sum(),
        ],
        [x, value],
      );
      expect([flat(kept), flat(written)]).toEqual([all.map((i) => (picked.includes(i) ? 0 : i)), picked]);
    }
  });
});

test('basic indices give a view that moves nothing, and advanced ones a copy', () => {
  const x = counting([5, 4], mesh.layout('a'));
  expect(kinds(() => x.get('1::2', 3).fill_(-1))).toEqual([]);
  expect(flat(x.get(':', 3))).toEqual([3, -1, 11, -1, 19]);
  expect(x.get().sharesStorage(x)).toBe(true);
  expect(x.get(longs(1)).sharesStorage(x)).toBe(false);
});

test('an integer on a sharded dim moves one slice to read, and nothing to write', () => {
  const x = counting([100, 4], mesh.layout(['a', 'b']));
  expect(moved(() => x.get(70, ':2')).map(({ bytes }) => bytes)).toEqual([3 * 2 * 4]);
  expectRefusal(() => x.get(70).fill_(0), 'TRACKED_COPY', /Write to the base/);
  expect(kinds(() => x.set(70, [1, 2, 3, 4]))).toEqual([]);
  expect(flat(x.set(0, x.get(70)).get(0))).toEqual([1, 2, 3, 4]);
});

test('a mask that lies as the tensor does moves nothing', () => {
  const x = counting([5, 2], mesh.layout('a'));
  expect(kinds(() => x.get(x.gt(2)))).toEqual([]);
  expect(kinds(() => x.set(x.gt(2), 0))).toEqual([]);
  expect(flat(x)).toEqual([0, 1, 2, 0, 0, 0, 0, 0, 0, 0]);
});

test('a value is cast and broadcast, and may have leading dims of length 1', () => {
  const x = counting([2, 3], mesh.layout(null, 'a'), 'int32');
  x.set([':', 0], sw.tensor([[[7.9, 8.9]]])).set([[1], '1:'], sw.tensor([[[5.5]]]));
  expect(x.toArray()).toEqual([
    [7, 1, 2],
    [8, 5, 5],
  ]);
});

test('a write into a pending sum gives the standalone result', () => {
  const sums = counting([4, 3], mesh.layout('a')).sum(0);
  expect(flat(sums.set(1, 5).set([[2]], 6))).toEqual([18, 5, 6]);
});

test.each<[Index[], string, RegExp]>([
  [[3], 'OUT_OF_RANGE', /index is 3, but dim 0 has length 3/],
  [[[0, 1, 3]], 'OUT_OF_RANGE', /index\[2\] is 3.*Use -3 to 2/],
  [[[0], -5], 'OUT_OF_RANGE', /index is -5, but dim 1/],
  [[0, 0, 0], 'SHAPE', /name 3 dims/],
  [[[T, F]], 'SHAPE', /mask has shape \[2\]/],
  [
    [
      [0, 1],
      [0, 1, 2],
    ],
    'SHAPE',
    /do not broadcast/,
  ],
  [['...', '...'], 'INVALID_ARGUMENT', /more than once/],
  [['::-1'], 'INVALID_ARGUMENT', /flip/],
  [['::0'], 'INVALID_ARGUMENT', /step 0/],
  [['a:b'], 'INVALID_ARGUMENT', /an index is 'a:b'/],
  [[0.5], 'INVALID_ARGUMENT', /an index is 0.5/],
  [[undefined as never], 'INVALID_ARGUMENT', /an index is undefined/],
  [[{ stop: 2 } as never], 'INVALID_ARGUMENT', /start, end, step/],
  [[[0.5]], 'DTYPE', /only integers/],
  [[sw.tensor([0.5])], 'DTYPE', /an index is float32/],
])('refuses bad indices, and writes nothing (%#)', (indices, code, message) => {
  const x = counting([3, 4], mesh.layout('a', 'b'));
  expectRefusal(() => x.get(...indices), code, new RegExp(`^get: .*${message.source}`));
  expectRefusal(() => x.set(indices, -1), code, new RegExp(`^set: .*${message.source}`));
  expect(flat(x)).toEqual(flat(counting([12])));
});

test('refuses bad values, and writes nothing', () => {
  const x = counting([4], mesh.layout('a'), 'int8');
  expectRefusal(() => x.set(':2', [1, 2, 3]), 'SHAPE', /value has shape \[3\], but the indices pick \[2\]/);
  expectRefusal(() => x.set([[0, 1]], [1, 2, 3]), 'SHAPE', /has shape \[3\], but the indices pick \[2\]/);
  expectRefusal(() => x.set(0, 300), 'DTYPE', /int8 cannot hold/);
  expectRefusal(() => x.set([[0]], 300), 'DTYPE', /int8 cannot hold/);
  expectRefusal(() => x.set(0, '1' as never), 'INVALID_ARGUMENT', /value is '1'/);
  expectRefusal(() => Reflect.apply(x.set, x, [0, 1, 2]), 'INVALID_ARGUMENT', /in one list/);
  expectRefusal(() => x.set('1:', x.get(':-1')), 'OVERLAP', /Clone it/);
  expectRefusal(() => x.set([[3, 2, 1, 0]], x), 'OVERLAP', /Clone it/);
  expectRefusal(() => x.get(null).expand(2, 4).set([':', '::2'], [1, 2]), 'OVERLAP', /share one place/);
  expect(flat(x)).toEqual([0, 1, 2, 3]);
});
