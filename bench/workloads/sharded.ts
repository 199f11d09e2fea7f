/** The cost of dispatch and of redistribution, on 2 processes. */
import assert from 'node:assert/strict';
import type { Layout, Runtime, Tensor } from 'shardwise';
import { checkValues, normals } from '../data.js';
import { timed, type Timed } from '../workload.js';

const [TINY, LARGE] = [8, 2048];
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
  return timed((sw) => {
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
  }, SHARDED);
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

  // As in the peer, each call makes a tensor of a shape never seen before, without communication, and adds it.
  dispatch_first: timed((sw) => {
    const [values, rows] = [normals(2 ** 19), layout(sw, 'p')];
    let length = 0;
    return {
      run(): Tensor {
        const x = sw.tensor(values.subarray(0, 4 * ++length), { shape: [4, length], layout: rows });
        return x.add(x);
      },
      check: (sum): void => checkValues(sum.data(), 4 * length, (i) => 2 * values[i]),
    };
  }, SHARDED),

  all_reduce_small: move(pendingSum, TINY, null, null),
  all_reduce_large: move(pendingSum, LARGE, null, null),
  all_gather_large: move(byRows, LARGE, null, null),
  all_to_all_large: move(byRows, LARGE, null, 'p'),
};
