/** From any layout to any other, on one mesh and between meshes. */
import assert from 'node:assert/strict';
import fc from 'fast-check';
import { itemSize } from '../../src/dtype.js';
import type { Layout, Runtime, Tensor } from '../../src/index.js';
import { arbitraries } from '../../src/testing/index.js';
import { cast, indices, positionOf, sizeOf } from '../reference/plain.js';
import { count, meshesOf, numberAlong, ranksAlong, trafficOf, type Suite } from './suite.js';

/** The global positions that a layout gives a rank, worked out without the library. */
function positionsOn(layout: Layout, shape: number[], rank: number): number[] {
  const { mesh } = layout;
  if (rank >= mesh.size) return [];
  const within = (at: number, d: number) => {
    const axes = layout.dims[d] ?? [];
    const cut = (i: number) => layout.cuts[d]?.[i] ?? Math.floor((i * shape[d]) / ranksAlong(mesh, 0, axes).length);
    return at >= cut(numberAlong(mesh, rank, axes)) && at < cut(numberAlong(mesh, rank, axes) + 1);
  };
  const kept = shape.map((length, d) => count(length).filter((at) => within(at, d)));
  return indices(kept.map(({ length }) => length)).map((index) =>
    positionOf(
      shape,
      index.map((i, d) => kept[d][i]),
    ),
  );
}

/** Reading the whole resolves a pending reduction, so that the shards then hold values and not terms. */
function assertHolds(tensor: Tensor, layout: Layout, standalone: Tensor): void {
  const whole = [...standalone.data()];
  assert.deepEqual(
    [tensor.dtype, tensor.shape, tensor.layout.mesh.shape],
    [standalone.dtype, standalone.shape, layout.mesh.shape],
  );
  assert.deepEqual(tensor.layout.partial?.axes.toSorted(), layout.partial?.axes.toSorted());
  assert.deepEqual([...tensor.data()], whole);
  for (const { rank, local } of tensor.shards()) {
    assert.deepEqual(
      [...local.data()],
      positionsOn(layout, tensor.shape, rank).map((position) => whole[position]),
    );
  }
}

/** Under MPI a failure may be one rank's own, and shrinking it there would leave the ranks out of step. */
function holdsFor<T>(sw: Runtime, cases: fc.Arbitrary<T>, body: (drawn: T) => void): void {
  const embedded = sw.transport === 'embedded';
  const [numRuns, seed] = [Number(process.env.RUNS ?? (embedded ? 200 : 40)), Number(process.env.SEED ?? 0)];
  fc.assert(fc.property(cases, body), { numRuns, seed, endOnFailure: !embedded });
}

function journeys(sw: Runtime, options: { pendingFrom?: boolean; pendingTo?: boolean; otherMesh?: boolean }) {
  const sizes = arbitraries.meshes(sw.transport === 'embedded' ? undefined : sw.processes);
  return fc.tuple(sizes, sizes).chain(([first, second]) => {
    const [from, to] = [sw.mesh(first), sw.mesh(options.otherMesh ? second : first)];
    const inputs = options.pendingFrom && from.size > 1 ? arbitraries.partialInputs : arbitraries.inputs;
    return inputs(sw, from).chain((input) =>
      arbitraries
        .layouts(to, input.standalone.shape, { partial: options.pendingTo })
        .map((target) => ({ ...input, source: input.sharded.layout, target })),
    );
  });
}

function movesOnlyWhatIsLacking(sw: Runtime, otherMesh: boolean): void {
  holdsFor(sw, journeys(sw, { otherMesh }), ({ standalone, sharded, source, target }) => {
    const { result, collectives } = sw.trace(() => sharded.redistribute(target));
    const lacking = count(target.mesh.size).flatMap((rank) => {
      const held = new Set(positionsOn(source, standalone.shape, rank));
      return positionsOn(target, standalone.shape, rank).filter((position) => !held.has(position));
    });
    assert.deepEqual(
      collectives.map(({ bytes }) => bytes),
      lacking.length > 0 ? [lacking.length * itemSize(result.dtype)] : [],
    );
    assertHolds(result, target, standalone);
    assertHolds(result.redistribute(source), source, standalone);
  });
}

function keepsTheValue(sw: Runtime, options: Parameters<typeof journeys>[1]): void {
  holdsFor(sw, journeys(sw, options), ({ standalone, sharded, source, target }) => {
    const { result, collectives } = sw.trace(() => sharded.redistribute(target));
    assert(collectives.length <= (source.partial ? 3 : 1));
    assertHolds(result.redistribute(source), source, standalone);
    assertHolds(result, target, standalone);
    assertHolds(sharded, source, standalone);
  });
}

export default {
  'a rank receives exactly what it lacks, in one collective, and the way back restores the shards': (sw) =>
    movesOnlyWhatIsLacking(sw, false),
  'between meshes too, a rank receives exactly what it lacks': (sw) => movesOnlyWhatIsLacking(sw, true),
  'a tensor keeps its value on the way into a pending reduction': (sw) => keepsTheValue(sw, { pendingTo: true }),
  'a pending reduction keeps its value in any layout': (sw) =>
    keepsTheValue(sw, { pendingFrom: true, pendingTo: true }),
  'a pending reduction keeps its value on any other mesh': (sw) =>
    keepsTheValue(sw, { pendingFrom: true, pendingTo: true, otherMesh: true }),

  "the usual changes of layout use the transport's own collectives, at any size"(sw) {
    for (const mesh of meshesOf(sw).filter(({ size }) => size > 1)) {
      for (const shape of [
        [9, 11],
        [131, 257],
      ]) {
        const values = Float32Array.from(count(sizeOf(shape)));
        const [whole, rows, columns] = [mesh.layout(), mesh.layout('a'), mesh.layout(null, 'a')];
        const pending = whole.withPartial('sum', 'a');
        const uneven = rows.withCuts(0, [...count(mesh.shape.a), shape[0]]);
        const changes: [Layout, Layout, string[]][] = [
          [whole, rows, []],
          [rows, whole, ['allGather a']],
          [columns, whole, ['allGather a']],
          [rows, columns, ['allToAll a']],
          [rows, uneven, ['sendReceive a']],
          [rows, pending, []],
          [pending, whole, ['allReduce a']],
          [pending, columns, ['reduceScatter a']],
        ];
        for (const [from, to, traffic] of changes) {
          const x = sw.tensor(values, { shape, layout: from });
          assert.deepEqual(
            trafficOf(sw, () => x.redistribute(to)),
            traffic,
            `${from} to ${to}`,
          );
          assert.deepEqual(x.redistribute(to).data(), values, `${from} to ${to}`);
        }
      }
    }
  },

  'the terms of a 16-bit sum are rounded once'(sw) {
    for (const mesh of meshesOf(sw)) {
      const layout = mesh.layout().withPartial('sum', mesh.axes);
      const x = sw.fromLocal((rank) => (rank === 0 ? 256 : 1), { layout, dtype: 'bfloat16' });
      assert.equal(x.item(), cast(255 + mesh.size, 'bfloat16'));
    }
  },

  'a pending reduction is done once, for all views'(sw) {
    for (const mesh of meshesOf(sw).filter(({ size }) => size > 1)) {
      const x = sw.fromLocal((rank) => [rank, -rank], { layout: mesh.layout().withPartial('max', mesh.axes) });
      const view = x.reshape(2, 1);
      assert.deepEqual(
        trafficOf(sw, () => [x.data(), x.data(), view.data()]),
        [`allReduce ${mesh.axes.join(' ')}`],
      );
      assert.deepEqual(view.toArray(), [[mesh.size - 1], [-0]]);
      assert.equal(view.layout.partial, undefined);
    }
  },

  'rebalance restores the default cuts'(sw) {
    for (const mesh of meshesOf(sw)) {
      const rows = mesh.layout(mesh.axes);
      const x = sw.tensor(count(11), { layout: rows.withCuts(0, [...count(mesh.size).fill(0), 11]) });
      assertHolds(x.rebalance(), rows, sw.tensor(count(11)));
    }
  },
} satisfies Suite;
