import assert from 'node:assert/strict';
import type { Tensor } from 'shardwise';
import { checkValues, normals } from '../data.js';
import { timed } from '../workload.js';

const [EDGES, QUERIES] = [100_000, 1_000_000];

export default {
  searchsorted: timed((sw) => {
    const [edges, queries] = [normals(EDGES, 0).sort(), normals(QUERIES, 1)];
    const [sequence, values] = [sw.tensor(edges), sw.tensor(queries)];
    return {
      run: (): Tensor => sw.searchsorted(sequence, values),
      check(found): void {
        const places = Array.from(found.data() as BigInt64Array, Number);
        assert.equal(places.length, QUERIES);
        assert(places.every((at, i) => (at === 0 || edges[at - 1] < queries[i]) && !(edges[at] < queries[i])));
      },
    };
  }),

  sort: timed<Tensor[]>((sw) => {
    const values = normals(QUERIES, 1);
    const [queries, sorted] = [sw.tensor(values), values.toSorted()];
    return {
      run: (): Tensor[] => queries.sort(),
      check: ([got]): void => checkValues(got.data(), QUERIES, (i) => sorted[i]),
    };
  }),

  topk: timed<Tensor[]>((sw) => {
    const [rows, length, k] = [4096, 1024, 16];
    const values = normals(rows * length);
    const input = sw.tensor(values, { shape: [rows, length] });
    return {
      run: (): Tensor[] => input.topk(k),
      check([got]): void {
        for (let row = 0; row < rows; row++) values.subarray(row * length, (row + 1) * length).sort();
        checkValues(got.data(), rows * k, (i) => values[(Math.floor(i / k) + 1) * length - 1 - (i % k)]);
      },
    };
  }),
};
