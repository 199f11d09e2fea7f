import type { Runtime, Tensor } from 'shardwise';
import { checkValues, normals } from '../data.js';
import { timed, type Timed } from '../workload.js';

const SMALL = [1, 8, 16, 16];
const SIDE = 2048;

function filling(shape: number[], valueOf: (sw: Runtime) => Tensor | number, bytes?: number): Timed {
  return timed(
    (sw) => {
      const count = shape.reduce((a, b) => a * b);
      const [target, value] = [sw.tensor(normals(count), { shape }), valueOf(sw)];
      return { run: () => target.fill_(value), check: () => checkValues(target.data(), count, () => 2) };
    },
    { bytes },
  );
}

export default {
  fill_small: filling(SMALL, () => 2),
  fill_tensor_small: filling(SMALL, (sw) => sw.tensor(2, { dtype: 'float32' })),
  fill_large: filling([1000, 1000], () => 2, 4e6),
  add_large: timed(
    (sw) => {
      const [a, b] = [normals(SIDE * SIDE, 1), normals(SIDE * SIDE, 2)];
      const [x, y] = [a, b].map((values) => sw.tensor(values, { shape: [SIDE, SIDE] }));
      return {
        run: (): Tensor => x.add(y),
        check: (sum): void => checkValues(sum.data(), SIDE * SIDE, (i) => Math.fround(a[i] + b[i])),
      };
    },
    { bytes: 3 * 4 * SIDE * SIDE },
  ),
};
