/** randperm: a shuffle up to 4,096 elements, and past that a Feistel network on a grid, one element at a time. */
import type { DType } from '../../src/index.js';
import { word, type Stream } from './philox.js';

function shuffled(n: number, stream: Stream): number[] {
  const values = Array.from({ length: n }, (_, i) => i);
  for (let i = 0; i < n; i++) {
    const [high, low] = [0, 1].map((k) => word(stream, (i % 2) * 2 + k, i >> 1));
    const j = Number((((high << 32n) | low) * BigInt(i + 1)) >> 64n);
    [values[i], values[j]] = [values[j], values[i]];
  }
  return values;
}

function enciphered(n: number, stream: Stream): number[] {
  const columns = Math.ceil(Math.sqrt(n));
  const sizes = [Math.ceil(n / columns), columns];
  const keys = Array.from({ length: 8 }, (_, round) => [0, 1].map((k) => Number(word(stream, k, round))));
  const encipher = (value: number) => {
    const cell = [Math.floor(value / columns), value % columns];
    keys.forEach(([before, between], round) => {
      const side = round % 2;
      let x = Math.imul(cell[1 - side] ^ before, 0x9e3779b1);
      x = Math.imul((x ^ (x >>> 15)) + between, 0x85ebca6b);
      x = Math.imul(x ^ (x >>> 13), 0xc2b2ae35);
      cell[side] = (cell[side] + Math.floor(((x >>> 0) * sizes[side]) / 2 ** 32)) % sizes[side];
    });
    return cell[0] * columns + cell[1];
  };
  const swap = Number(word(stream, 0, 8) & 1n);
  return Array.from({ length: n }, (_, i) => {
    let value = encipher(i);
    while (value >= n) value = encipher(value);
    return value < 2 ? value ^ swap : value;
  });
}

export default {
  randperm: {
    reference: (_inputs: unknown, { n, dtype }: { n: number; dtype: DType }, stream: Stream) => ({
      shape: [n],
      dtype,
      values: (n <= 4096 ? shuffled : enciphered)(n, stream),
    }),
    budget: { collectives: 0 },
  },
};
