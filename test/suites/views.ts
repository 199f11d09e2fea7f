/** What views and the ops that assemble tensors move between ranks, and what they refuse on every rank alike. */
import assert from 'node:assert/strict';
import type { Layout, Runtime, Tensor } from '../../src/index.js';
import { assertRefuses, meshesOf, trafficOf, type Suite } from './suite.js';

const ROWS = 24;
const COLUMNS = 5;
const ROW_BYTES = 4 * COLUMNS;

function table(sw: Runtime, layout?: Layout, rows = ROWS): Tensor {
  const values = Array.from({ length: rows * COLUMNS }, (_, i) => i);
  return sw.tensor(values, { shape: [rows, COLUMNS], dtype: 'float32', layout });
}

/** Runs a test with the rows sharded over all `ranks` of each mesh that has several. */
function byRows(body: (sw: Runtime, layout: Layout, ranks: number) => void): Suite[string] {
  return (sw) => {
    for (const mesh of meshesOf(sw)) if (mesh.size > 1) body(sw, mesh.layout(mesh.axes), mesh.size);
  };
}

/** That an op has the standalone result, and that the ranks together receive exactly this many rows for it. */
function assertMoves(sw: Runtime, layout: Layout, op: (x: Tensor) => Tensor, rows: number): Tensor {
  const x = table(sw, layout);
  const { result, collectives } = sw.trace(() => op(x));
  assert.deepEqual(result.toArray(), op(table(sw)).toArray());
  if (rows === 0) assert.deepEqual(collectives, []);
  assert.equal(
    collectives.reduce((sum, { bytes }) => sum + bytes, 0),
    rows * ROW_BYTES,
  );
  return result;
}

/** A table whose every term is needed: rank r holds r + 1 times the values. */
function pending(sw: Runtime, { mesh }: Layout): Tensor {
  const term = (rank: number) =>
    table(sw)
      .mul(rank + 1)
      .toArray();
  return sw.fromLocal(term, { layout: mesh.layout().withPartial('sum', mesh.axes), dtype: 'float32' });
}

const suite: Suite = {
  'slicing a sharded dim changes only its cuts, and a write reaches the base': byRows((sw, layout) => {
    const x = table(sw, layout);
    const whole = table(sw);
    const write = (base: Tensor) => base.slice(0, 1, -2, 5).T.narrow(0, 1, 2).split(2, 1)[1].fill_(-1);
    assert.deepEqual(
      trafficOf(sw, () => write(x)),
      [],
    );
    write(whole);
    assert.deepEqual(x.toArray(), whole.toArray());
  }),

  'a sharded dim of length 1 expands on the rank that holds it': byRows((sw, layout) => {
    const x = table(sw, layout, 1);
    const { result, collectives } = sw.trace(() => x.expand(3, -1));
    x.add_(1);
    assert.deepEqual([collectives, result.toArray()], [[], Array(3).fill([1, 2, 3, 4, 5])]);
  }),

  'select on a sharded dim moves only that slice': byRows((sw, layout, ranks) => {
    assertMoves(sw, layout, (x) => x.select(0, -7), ranks - 1);
    assertMoves(sw, layout, (x) => x.select(1, 2), 0);
  }),

  'unbind of a sharded dim shards the slices, and gathers nothing': byRows((sw, layout) => {
    const x = table(sw, layout);
    const { result, collectives } = sw.trace(() => x.unbind());
    assert.deepEqual([collectives.map(({ kind }) => kind), result[3].layout.dims], [['allToAll'], layout.dims]);
  }),

  'unfold moves only the ends of windows that cross a cut': byRows((sw, layout, ranks) => {
    assertMoves(sw, layout, (x) => x.unfold(0, 3, 1), 2 * (ranks - 1));
    const x = table(sw, layout);
    x.unfold(0, 2, ROWS / ranks).zero_();
    assert.deepEqual(x.select(0, 1).toArray(), [0, 0, 0, 0, 0]);
  }),

  'asStrided moves only the ends of windows that cross a cut': byRows((sw, layout, ranks) => {
    assertMoves(sw, layout, (x) => x.asStrided([2 * COLUMNS, ROWS - 1], [1, COLUMNS]), ranks - 1);
  }),

  'a tracked copy refuses a write, and a read once its base has changed': byRows((sw, layout) => {
    const x = table(sw, layout);
    const row = x.select(0, 2);
    const part = row.narrow(0, 1, 2);
    assert(part.sharesStorage(x));
    assertRefuses(() => part.fill_(0), 'TRACKED_COPY', /select had to move data/);
    assert.deepEqual(part.toArray(), [11, 12]);
    x.narrow(0, 2, 1).zero_();
    assertRefuses(() => part.toArray(), 'TRACKED_COPY', /Take the view again/);
    assert.deepEqual(x.select(0, 2).toArray(), [0, 0, 0, 0, 0]);
  }),

  'a tracked copy has the views that the standalone strides allow': byRows((sw, layout) => {
    const flat = (x: Tensor) => x.reshape(4, 6, COLUMNS).clone().mT.select(0, 1).T.view(-1);
    assert.deepEqual(flat(table(sw, layout)).toArray(), flat(table(sw)).toArray());
  }),

  'view refuses, and a copy that cannot fit is refused, before anything moves': byRows((sw, layout) => {
    const x = table(sw, layout);
    const huge = x.narrow(0, 0, 2).expand(2 ** 40, -1, -1);
    const traffic = trafficOf(sw, () => {
      assertRefuses(() => x.T.view(-1), 'SHAPE', /Use reshape/);
      assertRefuses(() => huge.reshape(-1), 'TOO_LARGE');
      assertRefuses(() => huge.select(1, 0), 'TOO_LARGE');
    });
    assert.deepEqual(traffic, []);
  }),

  'cat finds cuts that move nothing': byRows((sw, layout) => {
    const joined = assertMoves(sw, layout, (x) => sw.cat(x.split([7, 0, 17])), 0);
    assert.equal(String(joined.layout), String(table(sw, layout).layout));
    assertMoves(sw, layout, (x) => sw.cat([table(sw, undefined, 3), x, table(sw)]), 0);
    assertMoves(sw, layout, (x) => sw.stack([sw.cat([x, x], 1), x.tile(2)], 1), 0);
  }),

  'otherwise cat gives even cuts, and each rank receives what it lacks': byRows((sw, layout, ranks) => {
    const owner = (row: number, rows: number) => Math.floor((row * ranks) / rows);
    const rows = Array.from({ length: 2 * ROWS }, (_, row) => row);
    const lacking = rows.filter((row) => owner(row, 2 * ROWS) !== owner(row % ROWS, ROWS)).length;
    assert.deepEqual(assertMoves(sw, layout, (x) => sw.cat([x, x]), lacking).layout.cuts, [undefined, undefined]);
  }),

  'pad moves only what wraps around': byRows((sw, layout) => {
    assertMoves(sw, layout, (x) => x.pad([1, 1, 9, -7], 'constant', 3), 0);
    assertMoves(sw, layout, (x) => x.pad([2, 0, 2, 1], 'reflect'), 0);
    assertMoves(sw, layout, (x) => x.narrow(0, 13, 2).pad([0, 0, 30, 30], 'replicate'), 0);
    assertMoves(sw, layout, (x) => x.pad([1, 1, 2, 1], 'circular'), 3);
  }),

  'roll, flip and repeat bring each rank what it lacks, once': byRows((sw, layout, ranks) => {
    const share = ROWS / ranks;
    assertMoves(sw, layout, (x) => x.roll([2, 1], [0, 1]), 2 * ranks);
    assertMoves(sw, layout, (x) => x.flip(0, 1), ROWS - (ranks % 2) * share);
    assertMoves(sw, layout, (x) => x.repeat(3 * ranks, 2), ranks * (ROWS - share));
  }),

  'triangles and slice updates move nothing': byRows((sw, layout) => {
    assertMoves(sw, layout, (x) => x.tril(-11).triu_(-19), 0);
    assertMoves(sw, layout, (x) => x.sliceScatter(x.slice(0, 3, 20, 4).mul(2), 0, 3, 20, 4), 0);
    assertMoves(sw, layout, (x) => x.selectScatter(table(sw).select(0, 1), 0, 9), 0);
  }),

  'a pending sum stays pending through linear ops': byRows((sw, layout, ranks) => {
    const linear = (x: Tensor) => {
      const y = sw.cat([x.flip(0).roll(3), x.T.clone().T.tril()]).pad([1, -2], 'constant', 0);
      return sw.stack(
        y
          .sliceScatter(y.narrow(0, 9, 2), 0, 1, 3)
          .unfold(0, 2, 3)
          .unbind(1),
      );
    };
    const total = table(sw).mul((ranks * (ranks + 1)) / 2);
    const x = pending(sw, layout);
    const { result, collectives } = sw.trace(() => linear(x));
    assert.deepEqual([collectives, result.toArray()], [[], linear(total).toArray()]);
    assert.deepEqual(x.pad([1, -2], 'constant', 7).toArray(), total.pad([1, -2], 'constant', 7).toArray());
  }),

  'the gradient of a slice has the layout of its input, and moves nothing': byRows((sw, layout) => {
    const takes: ((x: Tensor) => Tensor[])[] = [
      (x) => [x.slice(0, 3, 20, 4)],
      (x) => [x.select(0, 17)],
      (x) => x.split([5, 0, 19]),
      (x) => x.tensorSplit([9, 4]),
    ];
    const { mesh } = layout;
    const uneven = layout.withCuts(0, [...Array.from({ length: mesh.size }, (_, i) => 2 * i), ROWS]);
    for (const take of takes) {
      const [sharded, standalone] = [uneven, undefined].map((where) => {
        const x = table(sw, where);
        x.requiresGrad = true;
        const parts = take(x);
        const gradOutputs = parts.map((part) => part.detach().add(1));
        return sw.trace(() => sw.grad(parts, [x], { gradOutputs })[0]);
      });
      assert.deepEqual([sharded.collectives, sharded.result.layout.cuts[0]], [[], uneven.cuts[0]]);
      assert.deepEqual(sharded.result.toArray(), standalone.result.toArray());
    }
  }),

  'a write through one view of a pending sum reduces it once, for all': byRows((sw, layout, ranks) => {
    const x = pending(sw, layout);
    const column = x.select(1, 1);
    assert.equal(trafficOf(sw, () => x.select(0, 0).add_(1)).length, 1);
    const total = (ranks * (ranks + 1)) / 2;
    const { result, collectives } = sw.trace(() => column.narrow(0, 0, 2).toArray());
    assert.deepEqual([collectives, result], [[], [total + 1, 6 * total]]);
  }),
};
export default suite;
