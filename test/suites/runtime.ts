/** What a script sees of the runtime, which must not depend on the transport. */
import assert from 'node:assert/strict';
import { createRuntime, type Mesh, type Runtime } from '../../src/index.js';
import { assertRefuses, count, meshesOf, numberAlong, trafficOf, type Suite } from './suite.js';

const sharding = (sw: Runtime) => meshesOf(sw).filter(({ size }) => size > 1);
const grid = (sw: Runtime, mesh: Mesh, ...dims: ('a' | null)[]) =>
  sw.tensor(count(64), { shape: [8, 8], layout: mesh.layout(...dims) });

export default {
  'fromLocal takes pieces of any length, and moves no data'(sw) {
    for (const mesh of meshesOf(sw)) {
      const rowsOf = (shard: number) => count((shard * 2 + 1) % 3).map((row) => [shard, row]);
      const { result, collectives } = sw.trace(() =>
        sw.fromLocal((rank) => rowsOf(numberAlong(mesh, rank, ['a'])), { layout: mesh.layout('a'), dtype: 'int16' }),
      );
      assert.deepEqual(collectives, []);
      assert.equal(result.dtype, 'int16');
      assert.deepEqual(result.toArray(), count(mesh.shape.a).flatMap(rowsOf));
    }
  },

  'fromLocal copies a piece that is a tensor'(sw) {
    for (const mesh of meshesOf(sw)) {
      const piece = sw.tensor([2n ** 60n + 1n]);
      const x = sw.fromLocal(() => piece, { layout: mesh.layout(mesh.axes) });
      assert.deepEqual(
        x.toArray(),
        count(mesh.size).map(() => 2n ** 60n + 1n),
      );
      assert(!x.sharesStorage(piece));
    }
  },

  'fromLocal throws on every rank when one piece is wrong'(sw) {
    for (const mesh of sharding(sw)) {
      const layout = mesh.layout(mesh.axes);
      const withOdd =
        (odd: unknown, chosen = layout) =>
        () =>
          sw.fromLocal((rank) => (rank === 1 ? odd : [[1, 2]]) as never, { layout: chosen });
      assertRefuses(withOdd([[1]]), 'SHAPE', /^fromLocal: rank 1 has a piece of shape \[1, 1\]/);
      assertRefuses(withOdd([1, 2]), 'SHAPE', /rank 1/);
      assertRefuses(withOdd([[1n, 2n]]), 'DTYPE', /rank 1 has int64/);
      assertRefuses(withOdd([[1, 'x']]), 'INVALID_ARGUMENT', /on rank 1, data\[0\]\[1\] is 'x'/);
      assertRefuses(withOdd(undefined), 'INVALID_ARGUMENT', /on rank 1/);
      assertRefuses(withOdd(grid(sw, mesh, 'a')), 'LAYOUT', /standalone/);
      assertRefuses(withOdd([], layout.withCuts(0, count(mesh.size + 1))), 'LAYOUT', /the pieces cut dim 0/);
      assertRefuses(() => sw.fromLocal(() => 1, { layout }), 'LAYOUT', /has 1 dims, but the pieces have 0/);
      assert.deepEqual(withOdd([[3, 4]])().shape, [mesh.size, 2]);
    }
  },

  'onLeader runs in one process, and returns nothing'(sw) {
    let runs = 0;
    assert.equal(
      sw.onLeader(() => ++runs),
      undefined,
    );
    const layout = sw.mesh({ process: sw.processes }).layout('process');
    assert.deepEqual(
      sw.fromLocal(() => [runs], { layout }).toArray(),
      count(sw.processes).map((i) => Number(i === 0)),
    );
  },

  'onLeader refuses what needs every process, and the ranks stay in step'(sw) {
    for (const mesh of sharding(sw)) {
      const x = grid(sw, mesh, 'a');
      const [pending, ids] = [x.sum(), sw.arange(8, { layout: mesh.layout('a') })];
      const calls = [
        () => x.data(),
        () => x.redistribute(mesh.layout()),
        () => pending.item(),
        () => sw.oneHot(ids, 8),
        () => sw.fromLocal(() => [1], { layout: mesh.layout('a') }),
        () => sw.randperm(3),
        () => sw.manualSeed(1),
        () => x.reshape_(64),
      ];
      for (const call of calls) sw.onLeader(() => assertRefuses(call, 'ON_LEADER', /inside onLeader/));
      assert.equal(pending.item(), 2016);
      assert.deepEqual(x.shape, [8, 8]);
    }
  },

  'onLeader allows what is local'(sw) {
    for (const mesh of sharding(sw)) {
      const x = grid(sw, mesh, 'a');
      const whole = x.full();
      sw.onLeader(() => {
        assert.equal(whole.sum().item(), 2016);
        assert.equal(grid(sw, mesh).redistribute(mesh.layout('a')).add(x).shards()[0].local.data()[1], 2);
        assert.equal(grid(sw, mesh).data()[63], 63);
      });
      assert.deepEqual(x.data(), whole.data());
    }
  },

  'printing and reading shards never communicate'(sw) {
    for (const mesh of sharding(sw)) {
      const pending = grid(sw, mesh, 'a').sum();
      assert.deepEqual(
        trafficOf(sw, () => [String(pending), pending.shards(), pending.layout]),
        [],
      );
      assert.match(String(pending), /partial sum over a/);
    }
  },

  'a strict runtime says what would have moved, and allows what moves nothing'() {
    const sw = createRuntime({ strict: true });
    for (const mesh of sharding(sw)) {
      const [rows, columns] = [grid(sw, mesh, 'a'), grid(sw, mesh, null, 'a')];
      const traffic = trafficOf(sw, () => {
        // Twice, since a refusal must not leave a plan in the cache.
        for (let i = 0; i < 2; i++)
          assertRefuses(
            () => rows.add(columns),
            'IMPLICIT_REDISTRIBUTION',
            /^add: [^]*other from .* to \(a, null\).*: \d+ bytes/,
          );
        assertRefuses(() => columns.reshape(64), 'IMPLICIT_REDISTRIBUTION');
        assertRefuses(
          () => sw.tensor(count(30), { shape: [5, 6], layout: rows.layout }).reshape(6, 5),
          'IMPLICIT_REDISTRIBUTION',
          /the data from/,
        );
        assertRefuses(() => rows.sum().mul(rows.sum()), 'IMPLICIT_REDISTRIBUTION');
        rows
          .add(grid(sw, mesh))
          .add(sw.tensor(count(8)))
          .reshape(64);
      });
      assert.deepEqual(traffic, []);
      assert.equal(rows.add(columns.redistribute(rows.layout)).data()[63], 126);
    }
  },

  'operands on different meshes are refused, and redistribute joins them'(sw) {
    for (const mesh of sharding(sw)) {
      const [x, y] = [grid(sw, mesh, 'a'), sw.tensor(count(8), { layout: sw.mesh({ z: mesh.size }).layout('z') })];
      assertRefuses(() => x.add(y), 'MESH_MISMATCH', /redistribute/);
      assert.equal(x.add(y.redistribute(mesh.layout())).data()[63], 70);
    }
  },

  'runtimes without a seed draw alike in every process, and unlike each other'() {
    const [first, second] = [createRuntime(), createRuntime()].map((sw) => {
      const layout = sw.mesh({ process: sw.processes }).layout('process');
      const own = sw.randperm(30).reshape(1, 30);
      const all = sw.fromLocal(() => own, { layout }).toArray() as bigint[][];
      for (const row of all) assert.deepEqual(row, all[0]);
      return all[0];
    });
    assert.notDeepEqual(first, second);
  },

  'a mesh must have as many ranks as an MPI job has processes'(sw) {
    const other = () => sw.mesh({ a: sw.processes + 1 });
    if (sw.transport === 'embedded') assert.equal(other().size, 2);
    else assertRefuses(other, 'MESH_MISMATCH', new RegExp(`mpirun -n ${sw.processes + 1}`));
  },
} satisfies Suite;
