import type { Tensor } from 'shardwise';
import { checkValues, normals } from '../data.js';
import { timed } from '../workload.js';

const SIDE = 2048;

export default {
  transpose_copy: timed(
    (sw) => {
      const values = normals(SIDE * SIDE);
      const x = sw.tensor(values, { shape: [SIDE, SIDE] });
      return {
        run: (): Tensor => x.t().contiguous(),
        check: (copy): void =>
          checkValues(copy.data(), SIDE * SIDE, (i) => values[(i % SIDE) * SIDE + Math.floor(i / SIDE)]),
      };
    },
    { bytes: 2 * 4 * SIDE * SIDE },
  ),
};
