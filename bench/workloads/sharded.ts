/** The cost of dispatch and of redistribution, on 2 processes. */
import assert from 'node:assert/strict';
import type { Layout, Runtime, Tensor } from 'shardwise';
import { checkValues, normals } from '../data.js';
import { figure, timed, type Timed } from '../workload.js';

const [TINY, LARGE, WIDEST] = [8, 2048, 256];
const SHARDED = { sharded: true };

interface Source {
  readonly tensor: Tensor;
  /** The global value at a row-major position. */
  at(position: number): number;
}

const layout = (sw: Runtime, ...dims: ('p' | null)[]): Layout => sw.mesh({ p: 2 }).layout(...dims);

function byRows(sw: Runtime, n: number): Source {
  const values = normals(n * n);
  return { tensor: sw.tensor(values, { shape: [n, n], layout: layout(sw, 'p') }), at: (i) => values[i] };
}

function pendingSum(sw: Runtime, n: number): Source {
  const terms = [normals(n * n, 0), normals(n * n, 1)];
  return {
    tensor: sw.fromLocal((rank) => sw.tensor(terms[rank], { shape: [n, n] }), {
      layout: layout(sw).withPartial('sum', 'p'),
    }),
    at: (i) => Math.fround(terms[0][i] + terms[1][i]),
  };
}

function move(source: (sw: Runtime, n: number) => Source, n: number, ...dims: ('p' | null)[]): Timed {
  return timed(
    (sw) => {
      const { tensor, at } = source(sw, n);
      const [before, target] = [String(tensor.layout), layout(sw, ...dims)];
      return {
        run: (): Tensor => tensor.redistribute(target),
        check(moved): void {
          assert.equal(String(tensor.layout), before, 'the source changed, so later calls had less to do');
          assert.equal(String(moved.layout), String(target));
          checkValues(moved.data(), n * n, at);
        },
      };
    },
    { ...SHARDED, bare: n === LARGE },
  );
}

export default {
  dispatch_add: timed((sw) => {
    const { tensor, at } = byRows(sw, TINY);
    return {
      run: (): Tensor => tensor.add(tensor),
      check: (sum): void => checkValues(sum.data(), TINY * TINY, (i) => 2 * at(i)),
    };
  }, SHARDED),

  dispatch_reshape: timed((sw) => {
    const { tensor, at } = byRows(sw, TINY);
    return {
      run: (): Tensor => tensor.reshape(16, 4),
      check(reshaped): void {
        assert.deepEqual(reshaped.shape, [16, 4]);
        checkValues(reshaped.data(), TINY * TINY, at);
      },
    };
  }, SHARDED),

  // As in the peer, each call makes a tensor that no plan is cached for, without communication, and adds it. The peer
  // widens it by a column per call. To stay at its sizes over our many more calls, we start again on a new mesh.
  dispatch_first: timed((sw) => {
    const values = normals(4 * WIDEST);
    let [calls, length, rows] = [0, 0, layout(sw, 'p')];
    return {
      run(): Tensor {
        length = (calls++ % WIDEST) + 1;
        if (length === 1) rows = sw.mesh({ [`p${calls}`]: 2 }).layout(`p${calls}`);
        const x = sw.tensor(values.subarray(0, 4 * length), { shape: [4, length], layout: rows });
        return x.add(x);
      },
      check: (sum): void => checkValues(sum.data(), 4 * length, (i) => 2 * values[i]),
    };
  }, SHARDED),

  all_reduce_small: move(pendingSum, TINY, null, null),
  all_reduce_large: move(pendingSum, LARGE, null, null),
  all_gather_large: move(byRows, LARGE, null, null),
  all_to_all_large: move(byRows, LARGE, null, 'p'),

  // A message, and then a gathered tensor, past the 2^31 - 1 bytes that one MPI call takes.
  messages_over_2_gib: figure(
    'bytesPerSecond',
    (sw) => {
      const count = 2 ** 28 + 2 ** 20;
      const allOn = (rank: number): Layout => layout(sw, 'p').withCuts(0, [0, rank === 0 ? count : 0, count]);
      const numbers = sw.arange(count, { layout: allOn(0) });
      const start = performance.now();
      const sent = numbers.redistribute(allOn(1));
      const gathered = sent.redistribute(layout(sw));
      const seconds = (performance.now() - start) / 1000;
      assert.equal(gathered.sum().item(), (BigInt(count) * BigInt(count - 1)) / 2n);
      assert.deepEqual(gathered.get('-2:').toArray(), [BigInt(count - 2), BigInt(count - 1)]);
      return (2 * 8 * count) / seconds;
    },
    SHARDED,
  ),
};
