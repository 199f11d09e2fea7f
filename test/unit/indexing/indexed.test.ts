import { describe, expect, test } from 'vitest';
import { createRuntime, type DType, type Tensor } from '../../../src/index.js';
import { counting, expectRefusal, flat, kinds, LAYOUTS, longs, mesh, moved, sw } from './fixture.js';

const ROWS = mesh.layout(['a', 'b']);
const bytes = (body: () => unknown) => moved(body).reduce((sum, each) => sum + each.bytes, 0);

describe.each(LAYOUTS)('gives the values of PyTorch (layout %#)', (layout) => {
  const x = () => counting([2, 3], layout);
  const index = () =>
    longs(
      [
        [2, 2],
        [0, 1],
      ],
      layout,
    );

  test('when reading', () => {
    expect(flat(x().gather(1, index()))).toEqual([2, 2, 3, 4]);
    expect(flat(x().indexSelect(-1, longs([2, 0])))).toEqual([2, 0, 5, 3]);
    expect(x().indexSelect(0, longs(1)).shape).toEqual([1, 3]);
    expect(flat(x().takeAlongDim(longs([[-1]]), 1))).toEqual([2, 5]);
    expect(flat(x().takeAlongDim(index()))).toEqual([2, 2, 0, 1]);
  });

  test('when writing', () => {
    expect(flat(x().scatter(1, index(), x().add(10)))).toEqual([0, 1, 11, 13, 14, 5]);
    expect(flat(x().scatter_(1, index(), 2.5))).toEqual([0, 1, 2.5, 2.5, 2.5, 5]);
    expect(flat(x().scatterAdd(1, index(), x().add(10)))).toEqual([0, 1, 23, 16, 18, 5]);
    expect(flat(x().indexAdd(0, longs([1, 1]), x(), { alpha: -2 }))).toEqual([0, 1, 2, -3, -6, -9]);
    expect(flat(x().indexPut([longs([1, 1]), longs(-1)], sw.tensor([7.5, 8.5]), true))).toEqual([0, 1, 2, 3, 4, 21]);
    expect(flat(sw.call('indexPut', [x(), longs([0]), 9]))).toEqual([9, 9, 9, 3, 4, 5]);
  });

  test('with masks and counts', () => {
    const odd = x().remainder(2).eq(1);
    expect(flat(odd.nonzero())).toEqual([0, 1, 1, 0, 1, 2]);
    expect(flat(x().maskedSelect(odd))).toEqual([1, 3, 5]);
    expect(flat(x().maskedScatter_(odd, x().add(10)))).toEqual([0, 10, 2, 11, 4, 12]);
    expect(flat(x().repeatInterleave(2, 1))).toEqual([0, 0, 1, 1, 2, 2, 3, 3, 4, 4, 5, 5]);
    expect(flat(x().repeatInterleave(longs([2, 0, 1]), 1))).toEqual([0, 0, 2, 3, 3, 5]);
    expect(flat(sw.repeatInterleave(longs([1, 2])))).toEqual([0, 1, 1]);
  });
});

test('repeating once gives a copy', () => {
  const x = counting([3]);
  expect(x.repeatInterleave(1).sharesStorage(x)).toBe(false);
});

test('16-bit sums round as in PyTorch: once in scatterAdd, and at each step in indexAdd', () => {
  const [zero, ones, index] = [
    sw.zeros([1], { dtype: 'float16' }),
    sw.ones([3000], { dtype: 'float16', layout: ROWS }),
    sw.zeros([3000], { dtype: 'int64' }),
  ];
  expect([zero.scatterAdd(0, index, ones).item(), zero.indexAdd(0, index, ones).item()]).toEqual([3000, 2048]);
});

test('duplicates are applied in index order, also when they come from several ranks', () => {
  const [index, terms] = [
    longs(Array(8).fill(5), ROWS),
    sw.tensor([1, 2 ** 24, 1, 1, 1, -(2 ** 24), 0.5, 0.25], { layout: ROWS }),
  ];
  const zeros = sw.zeros([8], { layout: ROWS });
  expect(kinds(() => zeros.scatterAdd(0, index, terms))).toEqual(['allToAll', 'allToAll']);
  expect(zeros.scatterAdd(0, index, terms).get(5).item()).toBe(0.75);
  expect(zeros.scatter(0, index, terms).get(5).item()).toBe(0.25);
});

test('only the value that stays gets a gradient', () => {
  const src = sw.tensor([1.5, 2, 3], { requiresGrad: true, layout: mesh.layout('a') });
  const [weights, index] = [sw.tensor([10, 20]), longs([1, 0, 1])];
  for (const written of [sw.zeros([2]).scatter(0, index, src), sw.zeros([2]).indexPut([index], src)])
    expect(flat(sw.grad([written.mul(weights).sum()], [src])[0])).toEqual([0, 10, 20]);
});

test.each<DType>(['float32', 'float16', 'bfloat16', 'bool'])('a pending read keeps the bits of %s', (dtype) => {
  const values = sw.tensor([-0, 0, NaN, -Infinity, 0.1]).to(dtype);
  const index = longs([4, 0, 2, 1, 3, 0]);
  const picked = values.redistribute(ROWS).indexSelect(0, index);
  expect(picked.layout.partial?.op).toBe('sum');
  expect(picked.toArray()).toEqual(values.indexSelect(0, index).toArray());
  expect(sw.embedding(index, values.unsqueeze(1).redistribute(ROWS)).flatten().toArray()).toEqual(picked.toArray());
});

describe('communication', () => {
  const table = () => counting([400, 8], ROWS);
  const picks = Array.from({ length: 40 }, (_, i) => (i * 37) % 400);

  test('indices that every rank holds move nothing', () => {
    const [x, index] = [table(), longs(picks)];
    expect(kinds(() => x.indexSelect(0, index))).toEqual([]);
    expect(kinds(() => x.indexAdd_(0, index, sw.ones([40, 8])))).toEqual([]);
  });

  test('sharded indices into a replicated tensor move nothing', () => {
    const [x, index] = [counting([400, 8], mesh.layout()), longs(picks, ROWS)];
    expect(kinds(() => expect(x.indexSelect(0, index).layout.dims).toEqual([['a', 'b'], []]))).toEqual([]);
  });

  test('sharded indices into a sharded dim move at most one index and one row each', () => {
    const [x, index, rows] = [table(), longs(picks, ROWS), counting([40, 8], ROWS)];
    for (const call of [() => x.indexSelect(0, index), () => x.indexAdd_(0, index, rows), () => x.set(index, rows)]) {
      expect(new Set(kinds(call))).toEqual(new Set(['allToAll']));
      expect(bytes(call)).toBeLessThanOrEqual(40 * (8 + 8 * 4));
    }
  });

  test('results of a length that the data decides stay where they are found', () => {
    const x = table();
    const [mask, counts] = [x.lt(20), sw.ones([400], { dtype: 'int64' })];
    expect(
      kinds(() => [mask.nonzero(), x.maskedSelect(mask), x.repeatInterleave(3, 0), x.repeatInterleave(counts, 0)]),
    ).toEqual([]);
    const columns = mask.redistribute(mesh.layout(null, 'a'));
    expect(kinds(() => columns.nonzero())).toEqual(['allToAll']);
  });
});

describe.each([1, 3])('long inputs on %i thread(s)', (threads) => {
  const rt = createRuntime({ threads });
  const scrambled = (length: number, bound: number) =>
    Int32Array.from({ length }, (_, i) => ((i * 7919) % 10007) % bound);
  const fractions = (length: number) => Float32Array.from({ length }, (_, i) => 1 / (1 + (i % 977)));
  const differences = (a: ArrayLike<unknown>, b: ArrayLike<unknown>) =>
    Math.abs(a.length - b.length) + Array.from(a).filter((x, i) => x !== b[i]).length;

  test('rows are read, and added in index order', () => {
    const [index, source] = [scrambled(3001, 50), fractions(3001 * 67)];
    const sums = new Float32Array(50 * 67);
    source.forEach((value, i) => (sums[index[Math.floor(i / 67)] * 67 + (i % 67)] += value));
    const added = rt.zeros([50, 67]).indexAdd_(0, rt.tensor(index), rt.tensor(source, { shape: [3001, 67] }));
    expect(differences(added.data(), sums)).toBe(0);
    const picked = source.map((_, i) => sums[index[Math.floor(i / 67)] * 67 + (i % 67)]);
    expect(differences(added.indexSelect(0, rt.tensor(index)).data(), picked)).toBe(0);
  });

  test.each([0, 1])('elements are read, and added in index order, along dim %i', (dim) => {
    const [index, source, shape] = [scrambled(401 * 401, 9), fractions(401 * 401), [401, 401]];
    const place = (i: number) => (dim === 0 ? index[i] * 401 + (i % 401) : i - (i % 401) + index[i]);
    const sums = new Float32Array(401 * 401);
    source.forEach((value, i) => (sums[place(i)] += value));
    const added = rt.zeros(shape).scatterAdd(dim, rt.tensor(index, { shape }), rt.tensor(source, { shape }));
    expect(differences(added.data(), sums)).toBe(0);
    expect(
      differences(
        added.gather(dim, rt.tensor(index, { shape })).data(),
        source.map((_, i) => sums[place(i)]),
      ),
    ).toBe(0);
  });

  test('a result that is too large for the cache is read whole', () => {
    const [index, table] = [scrambled(8200, 100), rt.tensor(fractions(100 * 256), { shape: [100, 256] })];
    const ids = rt.tensor(index);
    expect(
      rt
        .embedding(ids, table)
        .ne(table.gather(0, ids.unsqueeze(1).expand(8200, 256)))
        .any()
        .item(),
    ).toBe(false);
  });

  test('a mask of several blocks is listed in order', () => {
    const flags = scrambled(499 * 401, 3);
    const expected = [...flags.keys()].filter((i) => flags[i]).flatMap((i) => [Math.floor(i / 401), i % 401]);
    expect(
      differences(
        rt
          .tensor(flags, { shape: [499, 401] })
          .nonzero()
          .to('int32')
          .data(),
        expected,
      ),
    ).toBe(0);
  });
});

describe('refusals', () => {
  const x = counting([4, 2], mesh.layout('a'));
  const [rows, pairs, all] = [longs([0, 1]), longs([[0, 1]]), x.ge(0)];

  test.each<[() => unknown, string, RegExp]>([
    [
      () =>
        x.gather(
          0,
          longs(
            [
              [0, 1],
              [9, -1],
            ],
            mesh.layout(null, 'b'),
          ),
        ),
      'OUT_OF_RANGE',
      /index\[1, 0\] is 9.*Use 0 to 3/,
    ],
    [() => x.indexSelect(0, longs([-1])), 'OUT_OF_RANGE', /index\[0\] is -1/],
    [() => x.indexAdd_(0, longs([0, 4], mesh.layout('a')), sw.ones([2, 2])), 'OUT_OF_RANGE', /index\[1\] is 4/],
    [() => x.indexPut_([rows, longs([0, 2])], 1), 'OUT_OF_RANGE', /indices\[1\]\[1\] is 2/],
    [() => x.takeAlongDim(longs([[-3]]), 1), 'OUT_OF_RANGE', /is -3.*Use -2 to 1/],
    [() => x.gather(0, pairs.to('int16')), 'DTYPE', /index is int16/],
    [() => x.gather(0, rows), 'SHAPE', /same number of dims/],
    [() => x.gather(0, longs([[0, 0, 0]])), 'SHAPE', /longer than input's/],
    [() => x.indexSelect(0, pairs), 'SHAPE', /one dim/],
    [() => x.takeAlongDim(rows, 0), 'SHAPE', /leave dim out/],
    [() => x.scatter(0, pairs, sw.ones([1, 1])), 'SHAPE', /does not cover/],
    [() => x.scatter(0, pairs, pairs), 'DTYPE', /src is int64, but input is float32/],
    [() => x.scatter_(0, pairs, 1e300), 'DTYPE', /float32 cannot hold/],
    [() => x.scatter_(0, pairs, x), 'OVERLAP', /src wholly overlaps input/],
    [() => x.indexAdd_(0, rows, x.get(':2')), 'OVERLAP', /source partly overlaps input/],
    [() => x.indexAdd(0, rows, x), 'SHAPE', /one slice per index/],
    [() => x.indexAdd(0, rows, x.get(':2'), { alpha: sw.tensor(2) }), 'INVALID_ARGUMENT', /alpha is a tensor/],
    [() => x.indexPut([], 1), 'SHAPE', /at least one/],
    [() => x.indexPut([rows], rows), 'DTYPE', /values is int64/],
    [() => x.indexPut([rows, rows], undefined as never), 'INVALID_ARGUMENT', /values is missing/],
    [() => x.indexPut_([longs(0).expand(1e6, 1), longs(0).expand(1e6)], 1), 'TOO_LARGE', /Use fewer at a time/],
    [() => sw.ones([1e5, 1]).maskedSelect(sw.tensor(true).expand(1e5)), 'TOO_LARGE', /broadcast to \[100000, 100000\]/],
    [
      () =>
        sw
          .tensor(true)
          .expand([...Array(15).fill(1), 4e7])
          .nonzero(),
      'TOO_LARGE',
      /Pick fewer/,
    ],
    [() => x.maskedSelect(x), 'DTYPE', /mask is float32/],
    [() => x.maskedScatter_(all, sw.ones([7])), 'SHAPE', /8 true elements, but source has only 7/],
    [() => x.repeatInterleave(-1), 'OUT_OF_RANGE', /repeats is -1/],
    [() => x.repeatInterleave(1.5), 'DTYPE', /repeats is float64/],
    [() => x.repeatInterleave(longs([1, -2]), 1), 'OUT_OF_RANGE', /repeats\[1\] is -2/],
    [() => x.repeatInterleave(rows, 0), 'SHAPE', /one for each index/],
    [() => x.repeatInterleave(2, 0, { outputSize: 7 }), 'SHAPE', /add up to 8/],
    [() => x.repeatInterleave(2 ** 40, 0), 'TOO_LARGE', /./],
    [() => x.repeatInterleave(longs([2n ** 62n, 2n ** 62n]), 1), 'TOO_LARGE', /Lower the counts/],
  ])('names the fault, and writes nothing (%#)', (call, code, message) => {
    expectRefusal(call, code, message);
    expect(flat(x)).toEqual([0, 1, 2, 3, 4, 5, 6, 7]);
  });
});

test.each<[string, (x: Tensor) => Tensor]>([
  ['gather', (x) => x.gather(0, sw.zeros([512], { dtype: 'int64' }))],
  ['indexSelect', (x) => x.indexSelect(0, sw.zeros([512], { dtype: 'int64' }))],
  ['get', (x) => x.get(sw.zeros([512], { dtype: 'int64' }))],
  ['repeatInterleave', (x) => x.repeatInterleave(sw.full([1023], 512, { dtype: 'int64' }))],
  ['asStrided', (x) => x.asStrided([512], [0])],
  ['unfold', (x) => x.unfold(0, 512, 1)],
])('the bfloat16 gradient of %s counts past 256', (_, read) => {
  const x = sw.zeros([1023], { dtype: 'bfloat16', requiresGrad: true });
  read(x).sum().backward();
  expect([x.grad!.dtype, x.grad!.amax().item()]).toEqual(['bfloat16', 512]);
});
