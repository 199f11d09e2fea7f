import assert from 'node:assert/strict';
import type { Tensor } from 'shardwise';
import { checkValues } from '../data.js';
import { timed } from '../workload.js';

const LENGTH = 4_000_000;

export default {
  randperm: timed((sw) => ({
    run: (): Tensor => sw.randperm(LENGTH),
    check(permutation): void {
      const values = permutation.data() as BigInt64Array;
      assert(values.filter((value, i) => Number(value) === i).length < 20, 'too many elements stayed in place');
      checkValues(values.sort(), LENGTH, (i) => i);
    },
  })),
};
