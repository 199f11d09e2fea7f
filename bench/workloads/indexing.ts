import type { Tensor } from 'shardwise';
import { checkValues, integers, normals } from '../data.js';
import { timed } from '../workload.js';

const [IDS, ROWS, WIDTH] = [16384, 50000, 256];

export default {
  getitem: timed((sw) => {
    const values = normals(8 * 16 * 16);
    const small = sw.tensor(values, { shape: [1, 8, 16, 16] });
    return {
      run: (): Tensor => small.get(0, '2:6', ':', 3),
      check: (view): void => checkValues(view.data(), 4 * 16, (i) => values[(2 * 16 + i) * 16 + 3]),
    };
  }),

  embedding: timed(
    (sw) => {
      const [picks, values] = [integers(IDS, ROWS), normals(ROWS * WIDTH)];
      const [ids, table] = [sw.tensor(picks), sw.tensor(values, { shape: [ROWS, WIDTH] })];
      return {
        run: (): Tensor => sw.embedding(ids, table),
        check: (rows): void =>
          checkValues(
            rows.data(),
            IDS * WIDTH,
            (i) => values[Number(picks[Math.floor(i / WIDTH)]) * WIDTH + (i % WIDTH)],
          ),
      };
    },
    { bytes: 2 * 4 * IDS * WIDTH },
  ),
};
