import type { Tensor } from 'shardwise';
import { checkValues, normals } from '../data.js';
import { timed } from '../workload.js';

const SIDE = 2048;
const [ROWS, WIDTH] = [4096, 1024];
const ROW_TRAFFIC = { bytes: 2 * 4 * ROWS * WIDTH };

/** The sum of `term` over each row. */
function rowSums(values: Float32Array, term: (value: number, row: number) => number): Float64Array {
  const sums = new Float64Array(ROWS);
  values.forEach((value, i) => (sums[rowOf(i)] += term(value, rowOf(i))));
  return sums;
}

function rowOf(position: number): number {
  return Math.floor(position / WIDTH);
}

export default {
  sum_large: timed(
    (sw) => {
      const values = normals(SIDE * SIDE);
      const x = sw.tensor(values, { shape: [SIDE, SIDE] });
      return {
        run: (): Tensor => x.sum(),
        check: (total): void => checkValues(total.data(), 1, () => values.reduce((a, b) => a + b), 1e-5),
      };
    },
    { bytes: 4 * SIDE * SIDE },
  ),

  softmax: timed((sw) => {
    const values = normals(ROWS * WIDTH);
    const rows = sw.tensor(values, { shape: [ROWS, WIDTH] });
    return {
      run: (): Tensor => rows.softmax(-1),
      check(result): void {
        const sums = rowSums(values, Math.exp);
        checkValues(result.data(), values.length, (i) => Math.exp(values[i]) / sums[rowOf(i)], 1e-7);
      },
    };
  }, ROW_TRAFFIC),

  layer_norm: timed((sw) => {
    const [values, scales] = [normals(ROWS * WIDTH), normals(WIDTH, 1)];
    const [rows, scale] = [sw.tensor(values, { shape: [ROWS, WIDTH] }), sw.tensor(scales)];
    return {
      run: (): Tensor => rows.layerNorm([WIDTH], scale, scale),
      check(result): void {
        const means = rowSums(values, (value) => value / WIDTH);
        const variances = rowSums(values, (value, row) => (value - means[row]) ** 2 / WIDTH);
        const unit = (i: number): number => (values[i] - means[rowOf(i)]) / Math.sqrt(variances[rowOf(i)] + 1e-5);
        checkValues(result.data(), values.length, (i) => (unit(i) + 1) * scales[i % WIDTH], 1e-5);
      },
    };
  }, ROW_TRAFFIC),
};
