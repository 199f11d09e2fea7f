import type { Tensor } from 'shardwise';
import { checkValues, integers } from '../data.js';
import { timed } from '../workload.js';

const [COUNT, CLASSES] = [65536, 64];

export default {
  one_hot: timed(
    (sw) => {
      const values = integers(COUNT, CLASSES);
      const classes = sw.tensor(values);
      return {
        run: (): Tensor => sw.oneHot(classes, -1),
        check: (hot): void =>
          checkValues(hot.data(), COUNT * CLASSES, (i) =>
            Number(Number(values[Math.floor(i / CLASSES)]) === i % CLASSES),
          ),
      };
    },
    { bytes: 8 * COUNT * CLASSES },
  ),
};
