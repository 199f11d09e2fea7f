import { describe, expect, test } from 'vitest';
import { counting, expectRefusal, flat, kinds, longs, mesh, moved, sw } from './fixture.js';

const TABLES = [mesh.layout(), mesh.layout('b'), mesh.layout(null, 'b'), mesh.layout('a', 'b')];
const IDS = [3, 1, 3, 0, 3, 1, 2];

describe.each(TABLES)('with sharded indices (table %#)', (layout) => {
  const ids = longs(IDS, mesh.layout('a'));
  const table = (values: number[][]) => sw.tensor(values, { dtype: 'float32', layout, requiresGrad: true });

  test('the table stays where it is, even when it is smaller than the indices', () => {
    const [many, weight] = [longs(Array(100).fill(IDS).flat(), mesh.layout('a')), counting([4, 2], layout)];
    const sent = moved(() => sw.embedding(many, weight)).map(({ kind, bytes }) => [kind, bytes]);
    expect(sent).toEqual(layout === TABLES[3] ? [['allGather', 2 * 700 * 8]] : []);
    expect(flat(sw.embedding(ids, weight))).toEqual(IDS.flatMap((id) => [2 * id, 2 * id + 1]));
  });

  test('maxNorm scales each used row once, on every replica, and no other row', () => {
    const weight = table([
      [3, 4],
      [0.6, 0],
      [-8, 6],
      [0, 2],
      [30, 40],
    ]);
    expect(kinds(() => sw.embedding(ids, weight, { maxNorm: 1 }))).not.toContain('allToAll');
    const expected = [0.6, 0.8, 0.6, 0, -0.8, 0.6, 0, 1, 30, 40];
    for (const { offset, shape, local } of weight.shards()) {
      flat(local).forEach((value, i) =>
        expect(value).toBeCloseTo(expected[(offset[0] + Math.floor(i / shape[1])) * 2 + offset[1] + (i % shape[1])], 6),
      );
    }
  });

  test('the gradient skips paddingIdx, and is scaled by counts over all ranks', () => {
    const weight = table(Array(5).fill([1, 1]));
    sw.embedding(ids, weight, { paddingIdx: -3, scaleGradByFreq: true })
      .mul(counting([7, 2]).mul(3))
      .sum()
      .backward();
    expect(flat(weight.grad!)).toEqual([18, 21, 18, 21, 0, 0, 12, 15, 0, 0]);
  });
});

test.each(TABLES.slice(0, 3))('the gradient stays a pending sum until it is read (table %#)', (layout) => {
  const weight = sw.tensor(Array(4).fill([1.5, 1]), { layout, requiresGrad: true });
  const loss = sw.embedding(longs(IDS, mesh.layout('a')), weight).sum();
  expect(kinds(() => loss.backward())).toEqual([]);
  expect(kinds(() => weight.grad!.shards())).toEqual(['allReduce']);
  expect(flat(weight.grad!)).toEqual([1, 1, 2, 2, 1, 1, 3, 3]);
});

test('a 16-bit gradient is summed in float32', () => {
  const weight = sw.tensor([[1]], { dtype: 'bfloat16', requiresGrad: true });
  sw.embedding(sw.zeros([1024], { dtype: 'int64' }), weight)
    .sum()
    .backward();
  expect(weight.grad!.item()).toBe(1024);
});

test('bad input is refused before any row is scaled', () => {
  const weight = counting([3, 2], mesh.layout('b'));
  const bad = longs([2, 1, 0, 3], mesh.layout('a'));
  expectRefusal(
    () => sw.embedding(bad, weight, { maxNorm: 1 }),
    'OUT_OF_RANGE',
    /^embedding: input\[3\] is 3.*Use 0 to 2/,
  );
  expectRefusal(() => sw.embedding(longs([0]), weight, { paddingIdx: 3 }), 'OUT_OF_RANGE', /paddingIdx is 3/);
  expectRefusal(() => sw.embedding(weight, weight), 'DTYPE', /input is float32/);
  expectRefusal(() => sw.embedding(longs([0]), counting([3])), 'SHAPE', /Pass a matrix/);
  expectRefusal(() => sw.embedding(longs([0]), longs([[1]]), { maxNorm: 1 }), 'DTYPE', /float table/);
  expect(flat(weight)).toEqual([0, 1, 2, 3, 4, 5]);
});
