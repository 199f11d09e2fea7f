/** Random ops give the standalone bits on every mesh, and every rank refuses the same calls. */
import assert from 'node:assert/strict';
import { Categorical, createRuntime, type Layout, type Mesh, type Runtime, type Tensor } from '../../src/index.js';
import { assertRefuses, meshesOf, trafficOf, type Suite } from './suite.js';

const layoutsOf = (mesh: Mesh) => [
  mesh.layout(),
  mesh.layout(mesh.axes),
  mesh.layout(null, mesh.axes),
  mesh.layout(mesh.axes.slice(1), 'a'),
];

/** One draw after another from the default stream. */
function draws(sw: Runtime, layout?: Layout): unknown[] {
  sw.manualSeed(12);
  const x = sw.rand([5, 43], { layout });
  const results: Tensor[] = [
    x,
    sw.randnLike(x, { dtype: 'float64' }),
    sw.randint(-5, 1000, [3, 7], { layout }),
    x.clone().exponential_(2),
    x.bernoulli(),
    x.dropout(0.3),
    x.multinomial(20),
    x.multinomial(50, true),
    new Categorical({ logits: x.mul(4) }).sample([3]),
    sw.randperm(9),
  ];
  return [...results.map((result) => result.toArray()), sw.defaultGenerator.getState()];
}

export default {
  'a sequence of draws has the standalone bits'(sw) {
    const expected = draws(sw);
    for (const layout of meshesOf(sw).flatMap(layoutsOf)) assert.deepEqual(draws(sw, layout), expected, `${layout}`);
  },

  'the processes agree on a seed that nobody gave'(sw) {
    const fresh = createRuntime();
    const layout = fresh.mesh({ a: Math.max(2, sw.processes) }).layout('a');
    assert.deepEqual(fresh.rand([16], { layout, offset: 0 }).toArray(), fresh.rand([16], { offset: 0 }).toArray());
    assert.notEqual(fresh.defaultGenerator.getState().seed, createRuntime().defaultGenerator.getState().seed);
  },

  'draws with scalar parameters need no collective, not even a vote'(sw) {
    for (const layout of meshesOf(sw).flatMap(layoutsOf)) {
      const traffic = trafficOf(sw, () => {
        const x = sw.randn([6, 6], { layout }).uniform_(0, 2).normal_(1, 2).exponential_(3).bernoulli_(0.3);
        sw.randintLike(x.dropout(0.1).bernoulli(0.5), 9);
      });
      assert.deepEqual(traffic, []);
    }
  },

  'multinomial moves no weights'(sw) {
    for (const mesh of meshesOf(sw).filter(({ size }) => size > 1)) {
      for (const replacement of [false, true]) {
        const [byRows, byCategories] = [mesh.layout(mesh.axes), mesh.layout(null, mesh.axes)].map((layout) => {
          const bytesFor = (categories: number) => {
            const weights = sw.ones([8, categories], { layout });
            const { collectives } = sw.trace(() => weights.multinomial(3, replacement));
            return collectives.filter(({ kind }) => kind !== 'vote').map(({ bytes }) => bytes);
          };
          assert.deepEqual(bytesFor(4000), bytesFor(40));
          return bytesFor(40).length;
        });
        assert.deepEqual([byRows, byCategories], [0, replacement ? 4 : 3]);
      }
    }
  },

  'every rank refuses bad weights, and the stream stays'(sw) {
    const cases: [number[], boolean, RegExp][] = [
      [[0, 0, 0, 0, 1, 1, 1, -1], true, /input\[1, 3\] is -1/],
      [[1, 1, Infinity, 1, NaN, 1, 1, 1], false, /input\[0, 2\] is Infinity/],
      [[1, 1, 1, 1, 0, 0, -0, 0], true, /all weights of input\[1\] are 0/],
      [[1, 0, 0, 1, 0, 0, 0, 1], false, /input\[1\] has 1 positive weight/],
    ];
    for (const layout of [undefined, ...meshesOf(sw).flatMap(layoutsOf)]) {
      for (const [values, replacement, message] of cases) {
        const before = sw.defaultGenerator.getState();
        const weights = sw.tensor(values, { shape: [2, 4], layout });
        assertRefuses(() => weights.multinomial(2, replacement), 'INVALID_ARGUMENT', message);
        assert.deepEqual(sw.defaultGenerator.getState(), before);
      }
    }
  },
} satisfies Suite;
