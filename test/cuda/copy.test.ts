import { describe, expect, it } from 'vitest';
import { DTYPES, type DType } from '../../src/dtype.js';
import { createRuntime, type Runtime } from '../../src/index.js';
import { sizeOf } from '../../src/layout/shape.js';
import { expectSameBits } from './parity.js';

const SIZES = ['uint8', 'bfloat16', 'float32', 'int64'] as const;

const counting = (sw: Runtime, shape: number[], dtype: DType) =>
  sw
    .tensor(
      Int32Array.from({ length: sizeOf(shape) }, (_, i) => (i * 7) % 251),
      { shape },
    )
    .to(dtype);

describe('a copy on CUDA', () => {
  it.each(DTYPES)('casts %s to every dtype as the CPU does', (from) => {
    const values = [0, -0, 1, -1.5, 2.5, 255, 256, 65519, 65520, 1e-7, 3e9, -3e18, 1e19, 1e300, NaN, Infinity];
    expectSameBits((sw) => DTYPES.map((to) => sw.tensor(values, { dtype: 'float64' }).to(from).to(to)));
  });

  it.each(SIZES)('moves and fills %s, whether or not the rows are whole aligned words', (dtype) => {
    expectSameBits((sw) => {
      const x = counting(sw, [5, 96], dtype);
      const views = [x, x.narrow(1, 16, 48), x.narrow(1, 1, 48), x.narrow(1, 16, 47), x.select(0, 1).expand(3, 96)];
      const filled = [0, 1, 16].map((start) => {
        const target = x.clone();
        target.narrow(1, start, 64).fill_(3);
        target.narrow(0, 2, 1).copy_(x.select(0, 4).select(0, 5));
        return target;
      });
      return [...views.map((view) => view.clone()), ...filled];
    });
  });

  it.each(SIZES)('transposes %s in tiles that the edges cut', (dtype) => {
    expectSameBits((sw) => {
      const x = counting(sw, [3, 45, 70], dtype);
      return [x.permute([0, 2, 1]), x.permute([2, 0, 1]), x.narrow(2, 3, 33).permute([2, 1, 0])].map((view) =>
        view.clone(),
      );
    });
  });

  it('flips, and keeps triangles of strided matrices', () => {
    expectSameBits((sw) => {
      const x = counting(sw, [2, 37, 19], 'int16').permute([0, 2, 1]);
      return [x.flip([1]), x.flip([0, 2]), x.tril(-2), x.triu(5), x.triu(-100), x.tril(2 ** 40)];
    });
  });
});

describe('a data check on CUDA', () => {
  it('finds the first of several bad values that different threads meet', () => {
    const sw = createRuntime({ device: 'cuda' });
    const indices = new Int32Array(70_000);
    for (const at of [69_999, 33_333, 41_000]) indices[at] = 9;
    expect(() => sw.oneHot(sw.tensor(indices), 4)).toThrow(/indices\[33333\] is 9/);
  });
});
