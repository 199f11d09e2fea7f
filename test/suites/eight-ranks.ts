/** oneHot, randperm and reshape on the mesh {dp: 2, cp: 2, mp: 2}. */
import assert from 'node:assert/strict';
import type { Runtime, Tensor } from '../../src/index.js';
import { sizeOf } from '../reference/plain.js';
import { assertRefuses, count, trafficOf, type Suite } from './suite.js';

const meshOf = (sw: Runtime) => sw.mesh({ dp: 2, cp: 2, mp: 2 });
const indicesOn = (sw: Runtime, values: number[], shape: number[], axis: string | string[] | null) =>
  sw.tensor(values, { shape, dtype: 'int64', layout: meshOf(sw).layout(axis) });

/** Every rank, replicas too, must hold its own rows of `whole`, and whole later dims. */
function assertRows(tensor: Tensor, shape: number[], whole: bigint[]): void {
  assert.deepEqual(tensor.shape, shape);
  const width = sizeOf(shape.slice(1));
  for (const { offset, local } of tensor.shards()) {
    assert.deepEqual(local.shape.slice(1), shape.slice(1));
    assert.deepEqual([...local.data()], whole.slice(offset[0] * width, (offset[0] + local.shape[0]) * width));
  }
  assert.deepEqual([...tensor.data()], whole);
}

function encodes(
  sw: Runtime,
  values: number[],
  shape: number[],
  axis: 'dp' | null,
  numClasses: number,
  traffic: string[],
) {
  const indices = indicesOn(sw, values, shape, axis);
  const depth = numClasses < 0 ? Math.max(...values) + 1 : numClasses;
  const hot = sw.call('OneHotExt', [indices], { numClasses });
  assert.deepEqual(hot.layout.dims, [...indices.layout.dims, []]);
  for (const { local } of hot.shards()) assert.equal(local.shape[0], axis ? shape[0] / 2 : shape[0]);
  assertRows(
    hot,
    [...shape, depth],
    values.flatMap((value) => count(depth).map((k) => BigInt(k === value))),
  );
  assert.deepEqual(
    trafficOf(sw, () => sw.oneHot(indices, { numClasses })),
    traffic,
  );
}

const VOTE = 'vote dp cp mp';

function givenDepth(shape: number[], axis: 'dp' | null, classes: number) {
  const values = count(sizeOf(shape)).map((i) => (i * i + 7 * Math.floor(i / 5)) % classes);
  return (sw: Runtime) => encodes(sw, values, shape, axis, classes, axis ? [VOTE] : []);
}

export default {
  'oneHot of (64) on dp with 32 classes': givenDepth([64], 'dp', 32),
  'oneHot of (16, 32) on dp with 64 classes': givenDepth([16, 32], 'dp', 64),
  'oneHot of (64) replicated with 32 classes': givenDepth([64], null, 32),
  'oneHot of (8, 16, 12) on dp with 32 classes': givenDepth([8, 16, 12], 'dp', 32),

  'oneHot infers the depth on every rank from a maximum that one dp shard holds'(sw) {
    for (const place of [3, 127])
      encodes(
        sw,
        count(128).map((i) => (i === place ? 41 : i % 10)),
        [128],
        'dp',
        -1,
        [VOTE, 'allReduce dp'],
      );
  },

  'oneHot infers the depth from equal local maxima'(sw) {
    encodes(
      sw,
      count(128).map((i) => i % 32),
      [128],
      'dp',
      -1,
      [VOTE, 'allReduce dp'],
    );
  },

  'oneHot infers the depth where most shards are empty, at any axis, with any values'(sw) {
    const hot = sw.oneHot(indicesOn(sw, [2, 0], [2], ['mp', 'dp', 'cp']), {
      axis: 0,
      dtype: 'float32',
      onValue: sw.tensor(0.5, { layout: meshOf(sw).layout() }),
      offValue: -1,
    });
    assert.deepEqual(hot.layout.dims, [[], ['mp', 'dp', 'cp']]);
    assert.deepEqual(hot.toArray(), [
      [-1, 0.5],
      [-1, -1],
      [0.5, -1],
    ]);
  },

  'bad indices on some shards give every rank the error of the first, and the job goes on'(sw) {
    const bad = indicesOn(sw, count(64).with(37, 400).with(60, -1), [64], ['dp', 'cp']);
    assertRefuses(() => sw.oneHot(bad, 64), 'OUT_OF_RANGE', /^oneHot: indices\[37\] is 400, but numClasses is 64\./);
    assertRefuses(() => sw.oneHot(bad), 'OUT_OF_RANGE', /^oneHot: indices\[60\] is -1/);
    assertRefuses(() => sw.oneHot(indicesOn(sw, [0, 2 ** 50], [2], 'dp')), 'TOO_LARGE', /indices\[1\]/);
    givenDepth([64], 'dp', 32)(sw);
  },

  'bad metadata is refused before any communication'(sw) {
    const indices = indicesOn(sw, [0, 1], [2], 'dp');
    const traffic = trafficOf(sw, () => {
      assertRefuses(() => sw.oneHot(indices.mul(0.5)), 'DTYPE');
      assertRefuses(() => sw.oneHot(indices, { axis: 2 }), 'OUT_OF_RANGE', /axis is 2/);
      assertRefuses(() => sw.oneHot(indicesOn(sw, [], [0], 'dp')), 'SHAPE', /Pass numClasses/);
      assertRefuses(() => sw.oneHot(indices, 2 ** 40), 'TOO_LARGE');
      assertRefuses(() => indices.reshape(3), 'SHAPE');
    });
    assert.deepEqual(traffic, []);
  },

  'randperm has the standalone bits on every rank, without communication'(sw) {
    for (const n of [0, 5, 4096, 10007]) {
      for (const axes of [[], ['cp'], ['mp', 'dp', 'cp']]) {
        const draws = (layout?: Tensor['layout']) => {
          sw.manualSeed(n);
          return [sw.randperm(n, { layout }), sw.randperm(n, { layout })];
        };
        const { result, collectives } = sw.trace(() => draws(meshOf(sw).layout(axes)));
        assert.deepEqual(collectives, []);
        draws().forEach((standalone, i) => assertRows(result[i], [n], [...standalone.data()] as bigint[]));
      }
    }
  },

  'reshape moves nothing where the cuts fall on rows, and only the edges otherwise'(sw) {
    const [x, whole] = [indicesOn(sw, count(30), [5, 6], 'dp'), count(30).map(BigInt)];
    const [free, recut] = [
      [10, 3],
      [6, -1],
    ].map((shape) => sw.trace(() => x.reshape(shape)));
    assertRows(free.result, [10, 3], whole);
    assert.deepEqual([free.collectives, free.result.layout.cuts[0]], [[], [0, 4, 10]]);
    assertRows(recut.result, [6, 5], whole);
    // Two elements of 8 bytes, for each of the 4 replicas.
    assert.deepEqual(recut.collectives, [{ kind: 'sendReceive', axes: ['dp'], bytes: 64, op: 'reshape' }]);
  },

  'reshape takes interleaved shards, and reshape_ works from the shape before the change'(sw) {
    const x = sw.tensor(count(60), { shape: [3, 4, 5], dtype: 'int64', layout: meshOf(sw).layout('dp', 'cp', 'mp') });
    assert.equal(x.reshape_(-1, 6).reshape_(2, -1), x);
    assertRows(x, [2, 30], count(60).map(BigInt));
  },
} satisfies Suite;
