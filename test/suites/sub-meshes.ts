/** Tensors that only some ranks hold. */
import assert from 'node:assert/strict';
import type { Layout, Mesh, Runtime, Tensor } from '../../src/index.js';
import { assertRefuses, count, meshesOf, ranksAlong, trafficOf, type Suite } from './suite.js';

const grid = (sw: Runtime, layout?: Layout) => sw.tensor(count(15), { shape: [5, 3], layout });
const wholes = (sw: Runtime) => meshesOf(sw).filter(({ size }) => size > 1);
const ends = (mesh: Mesh) => [mesh.slice({ a: 0 }), mesh.slice({ a: mesh.shape.a - 1 })];
const layoutsOf = (mesh: Mesh) => [
  mesh.layout(),
  mesh.layout(mesh.axes),
  mesh.layout(null, mesh.axes.slice(-1)),
  mesh.layout().withPartial('sum', mesh.axes),
];
const processOf = (sw: Runtime, mesh: Mesh) => sw.zeros([], { layout: mesh.layout() }).shards()[0].rank;

export default {
  'only the ranks of a slice hold data, and every process can read the value'(sw) {
    for (const mesh of wholes(sw)) {
      const [, last] = ends(mesh);
      const x = grid(sw, last.layout(last.axes)).mul(2);
      const inside = ranksAlong(mesh, mesh.size - 1, last.axes);
      const held = sw.transport === 'embedded' ? count(last.size) : [inside.indexOf(processOf(sw, mesh))];
      assert.deepEqual(
        x.shards().map(({ rank }) => rank),
        held.filter((rank) => rank >= 0),
      );
      assert.deepEqual(
        [...x.data()],
        count(15).map((i) => 2 * i),
      );
      assert.deepEqual(x.full().toArray(), grid(sw).mul(2).toArray());
      assert.equal(x.sum().item(), 210);
      assert.match(String(x), /of ranks? \d/);
    }
  },

  'a tensor moves between slices that are apart, overlap or contain each other'(sw) {
    for (const mesh of wholes(sw)) {
      const meshes = [mesh, ...ends(mesh), mesh.slice({ [mesh.axes.at(-1)!]: 1 })];
      const layouts = meshes.flatMap(layoutsOf);
      layouts.forEach((from, i) => {
        for (const to of layouts.filter((_, j) => (i + j) % 3 === 0))
          assert.deepEqual([...grid(sw, from).redistribute(to).data()], count(15), `${from} to ${to}`);
      });
      for (const from of meshes)
        for (const to of meshes)
          assert.equal(sw.tensor(7, { layout: from.layout() }).redistribute(to.layout()).item(), 7);
    }
  },

  'a move sends each shard once, and a process outside both meshes takes no part'(sw) {
    for (const mesh of wholes(sw)) {
      const [first, last] = ends(mesh);
      const x = grid(sw, first.layout(first.axes));
      const { result, collectives } = sw.trace(() => x.redistribute(last.layout(last.axes)));
      const involved = x.shards().length + result.shards().length > 0;
      assert.deepEqual(
        collectives.map(({ kind, bytes }) => [kind, bytes]),
        involved ? [['sendReceive', 60]] : [],
      );
    }
  },

  'gradients flow back across slices, and to a standalone leaf'(sw) {
    for (const mesh of wholes(sw)) {
      const [first, last] = ends(mesh);
      const gradients = (from?: Layout, to?: Layout) => {
        const [x, w] = [grid(sw, from).requiresGrad_(), grid(sw).requiresGrad_()];
        const hidden = x.mul(x).t();
        (to ? hidden.redistribute(to) : hidden).matmul(w).sum().backward();
        return [x.grad!.toArray(), w.grad!.toArray()];
      };
      assert.deepEqual(gradients(first.layout(first.axes), last.layout(null, last.axes)), gradients());
    }
  },

  'every process learns a length that the data decides'(sw) {
    for (const mesh of wholes(sw)) {
      const [, last] = ends(mesh);
      const places = (layout?: Layout) => grid(sw, layout).remainder(4).nonzero();
      assert.deepEqual(places(last.layout(last.axes)).toArray(), places().toArray());
      const pieces = sw.fromLocal((rank) => count(rank + 1), { layout: last.layout(last.axes), dtype: 'int16' });
      assert.deepEqual(
        [pieces.dtype, pieces.toArray()],
        ['int16', count(last.size).flatMap((rank) => count(rank + 1))],
      );
    }
  },

  'a draw on a slice moves the random stream of every process'(sw) {
    for (const mesh of wholes(sw)) {
      const [, last] = ends(mesh);
      const draws = (options: { layout?: Layout }) => {
        const generator = sw.generator(3);
        return [sw.rand([7], { generator, ...options }).toArray(), sw.rand([2], { generator }).toArray()];
      };
      assert.deepEqual(draws({ layout: last.layout(last.axes) }), draws({}));
    }
  },

  'views and writes mean the same in a process that holds no data'(sw) {
    for (const mesh of wholes(sw)) {
      const [, last] = ends(mesh);
      const written = (x: Tensor) => {
        x.t().narrow(0, 1, 1).mul_(3);
        return [x.toArray(), grid(sw).add_(x).toArray()];
      };
      assert.deepEqual(written(grid(sw, last.layout(last.axes))), written(grid(sw)));
    }
  },

  'a slice communicates without the processes outside it'(sw) {
    for (const mesh of wholes(sw).filter(({ axes }) => axes.length > 1)) {
      const [first] = ends(mesh);
      const x = grid(sw, first.layout('b'));
      // Only the members make this call, which would hang if any other process had to join in.
      if (x.shards().length > 0)
        assert.deepEqual(
          trafficOf(sw, () => x.redistribute(first.layout())),
          ['allGather b'],
        );
      assert.equal(x.sum().item(), 105);
    }
  },

  'slices are refused as operands of one op, and at positions that do not exist'(sw) {
    for (const mesh of wholes(sw)) {
      const [first, last] = ends(mesh);
      assertRefuses(() => grid(sw, first.layout()).add(grid(sw, last.layout())), 'MESH_MISMATCH', /redistribute/);
      assertRefuses(() => first.layout('a'), 'LAYOUT', /no axis/);
      for (const positions of [{}, null, { a: mesh.shape.a }, { a: -1 }, { a: 0.5 }, { z: 0 }])
        assertRefuses(() => mesh.slice(positions as never), 'LAYOUT');
    }
  },
} satisfies Suite;
