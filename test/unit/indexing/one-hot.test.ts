import { expect, test } from 'vitest';
import { counting, expectRefusal, flat, kinds, longs, mesh, sw } from './fixture.js';

const ids = (values: number[]) => longs(values, mesh.layout(['a', 'b']));

test('a depth that only one shard shows costs one all-reduce, and a given one nothing', () => {
  const classes = ids([0, 1, 3]);
  expect(kinds(() => expect(sw.oneHot(classes).shape).toEqual([3, 4]))).toEqual(['allReduce']);
  expect(kinds(() => sw.oneHot(classes, 9))).toEqual([]);
});

test('the classes may lie in any dim, and the two values get gradients', () => {
  const [onValue, offValue] = [2.5, -1.5].map((value) => sw.tensor(value, { requiresGrad: true }));
  const hot = sw.oneHot(ids([1, 0, 1]), { axis: 0, dtype: 'float32', onValue, offValue });
  expect(flat(hot)).toEqual([-1.5, 2.5, -1.5, 2.5, -1.5, 2.5]);
  expect(sw.grad([hot.mul(counting([2, 3])).sum()], [onValue, offValue]).map(flat)).toEqual([[9], [6]]);
});

test('bad classes are refused', () => {
  expectRefusal(() => sw.oneHot(ids([0, 4, 5]), 4), 'OUT_OF_RANGE', /indices\[1\] is 4, but numClasses is 4/);
  expectRefusal(() => sw.oneHot(ids([0, -1])), 'OUT_OF_RANGE', /count from 0/);
  expectRefusal(() => sw.oneHot(ids([2 ** 50])), 'TOO_LARGE', /cannot be allocated/);
  expectRefusal(() => sw.oneHot(ids([])), 'SHAPE', /Pass numClasses/);
  expectRefusal(() => sw.oneHot(counting([2])), 'DTYPE', /integer tensor/);
  expectRefusal(() => sw.oneHot(ids([0]), { onValue: 0.5 }), 'DTYPE', /int64 cannot hold/);
});
