import { expect, it } from 'vitest';
import { loadKernels, usableSimds } from '../../src/device/cpu/addon.js';
import { checksumOfBytes } from '../../src/device/cpu/checksum.js';
import { createRuntime } from '../../src/index.js';
import { count } from '../suites/suite.js';

it('a checksum changes with any byte, with signs and with the order, and not with the instruction set', () => {
  const values = Float32Array.from(count(1030), Math.sin);
  const bytes = new Uint8Array(values.buffer, 1);
  const variants = [
    bytes,
    ...count(bytes.length).map((i) => bytes.with(i, bytes[i] ^ 128)),
    ...[values.map((x) => -x), values.toReversed()].map(({ buffer }) => new Uint8Array(buffer, 1)),
    ...count(9).map((length) => new Uint8Array(length)),
  ];
  expect(new Set(variants.map(checksumOfBytes)).size).toBe(variants.length);
  for (const simd of usableSimds()) expect(loadKernels(simd).checksum(bytes)).toBe(checksumOfBytes(bytes));
});

it('losses that are kept do not keep the memory of what they were made from', () => {
  const sw = createRuntime();
  const losses = count(500).map(() => sw.ones([500]).add(1).exp().sum());
  const buffers = new Set(losses.map(({ locals }) => locals[0].storage.buffer!));
  expect([...buffers].reduce((sum, { byteLength }) => sum + byteLength, 0)).toBeLessThan(100 * losses.length);
});
