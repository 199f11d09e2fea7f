import { describe, expect, it, vi } from 'vitest';
import { defaultCuts } from '../../src/layout/cuts.js';
import { Mesh } from '../../src/layout/mesh.js';
import { planReshape } from '../../src/plugins/views/reshape-plan.js';
import { routeBetween } from '../../src/layout/route.js';
import { Spec } from '../../src/layout/spec.js';
import { assertRefuses } from '../suites/suite.js';

const mesh = Mesh.of({ dp: 2, mp: 3 });

describe('a mesh', () => {
  it('numbers its ranks row-major, and a group major axis first', () => {
    expect([mesh.indexOf(4, ['dp']), mesh.indexOf(4, ['mp']), mesh.indexOf(4, ['mp', 'dp'])]).toEqual([1, 1, 3]);
    expect([mesh.groupOf(4, ['dp']), mesh.groupOf(4, ['mp', 'dp'])]).toEqual([
      [1, 4],
      [0, 3, 1, 4, 2, 5],
    ]);
  });

  it.each([{}, { a: 0 }, { a: 1.5 }, { a: '2' }, { 0: 2 }, [2], null])('of %j is refused', (sizes) => {
    assertRefuses(() => Mesh.of(sizes as never), 'LAYOUT');
  });

  it('has at most 65,536 ranks', () => assertRefuses(() => Mesh.of({ a: 256, b: 257 }), 'TOO_LARGE'));
});

describe('a layout', () => {
  it('uses each axis of its mesh at most once', () => {
    assertRefuses(() => mesh.layout('tp'), 'LAYOUT', /no axis 'tp'/);
    assertRefuses(() => mesh.layout('dp', ['mp', 'dp']), 'LAYOUT', /used twice/);
    assertRefuses(() => mesh.layout('dp').withPartial('sum', 'dp'), 'LAYOUT', /used twice/);
    assertRefuses(() => mesh.layout().withPartial('mean' as never, 'dp'), 'INVALID_ARGUMENT');
  });

  it.each([[[0, 5]], [[1, 2, 5]], [[0, 6, 5]], [[0, 2.5, 5]], [undefined]])(
    'refuses the cuts %j for two shards',
    (cuts) => {
      assertRefuses(() => mesh.layout('dp').withCuts(0, cuts as number[]), 'LAYOUT', /^withCuts: /);
    },
  );

  it('names only the cuts that are not the default', () => {
    const layout = mesh.layout('dp', 'mp').withCuts(0, [0, 2, 5]).withCuts(1, [0, 0, 1, 4]);
    expect(String(Spec.of([5, 4, 2], 'bool', layout).layout)).toBe('(dp, mp cut at 0 0 1 4, null) on {dp: 2, mp: 3}');
  });
});

describe('the default cuts', () => {
  it('round down, from the global length', () => {
    expect([defaultCuts(7, 4), defaultCuts(2, 4)]).toEqual([
      [0, 1, 3, 5, 7],
      [0, 0, 1, 1, 2],
    ]);
  });

  it('are exact for the longest dim', () => {
    const length = Number.MAX_SAFE_INTEGER;
    expect(defaultCuts(length, 7).map(BigInt)).toEqual(
      [0n, 1n, 2n, 3n, 4n, 5n, 6n, 7n].map((i) => (i * BigInt(length)) / 7n),
    );
  });
});

describe('a reshape', () => {
  it('leaves the data in place where one shard holds all of an inner dim', () => {
    const spec = Spec.of([3, 4], 'float32', mesh.layout('dp', 'mp').withCuts(1, [0, 0, 4, 4]));
    const { input, output, recut } = planReshape(spec, [12]);
    expect([input.key, recut]).toEqual([spec.key, undefined]);
    expect(output.dims).toEqual([{ axes: ['dp', 'mp'], cuts: [0, 0, 4, 4, 4, 12, 12] }]);
  });
});

describe('a route on 4,096 ranks', () => {
  const wide = Mesh.of({ a: 64, b: 64 });
  const [rows, columns, whole] = [wide.layout(['a', 'b']), wide.layout(null, ['a', 'b']), wide.layout()];
  const n = 8192;

  it.each([
    ['an all-to-all', rows, columns, 4 * n * (n - 2)],
    ['an all-gather', rows, whole, 4 * n * n * 4095],
    ['a reduce-scatter', whole.withPartial('sum', ['a', 'b']), rows, 4 * n * n * 4095],
    ['a gather into a pending sum', rows, whole.withPartial('sum', 'a'), 4 * n * n * 63],
  ])('prices %s, and finds one rank its part, without visiting pairs of ranks', (_name, from, to, bytes) => {
    const boxOf = vi.spyOn(Spec.prototype, 'boxOf');
    const route = routeBetween(Spec.of([n, n], 'float32', from), Spec.of([n, n], 'float32', to));
    route.move.errandOf(1234);
    const visits = boxOf.mock.calls.length;
    boxOf.mockRestore();
    expect(route.bytes).toBe(bytes);
    expect(visits).toBeLessThan(5 * wide.size);
  });
});
