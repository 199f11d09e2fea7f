import { expect } from 'vitest';
import { usableSimds } from '../../../src/device/cpu/addon.js';
import { createRuntime, type DType, type Layout, type Runtime, type Tensor } from '../../../src/index.js';
import { sizeOf, type Plain } from '../../reference/plain.js';
import { runtimeOn } from '../../simd.js';

export const sw = createRuntime({ threads: 1 });

/** Runtimes that must give the bits of `sw`. */
export const OTHER_RUNTIMES = [
  createRuntime({ threads: 3 }),
  ...usableSimds()
    .slice(0, -1)
    .map((simd) => runtimeOn(simd, 2)),
];

/** Multiples of 2^-16 between -1 and 1: float32 rounds their products, and float64 holds sums of those exactly. */
export function noise(count: number, seed: number): number[] {
  let state = Math.imul(seed + 1, 0x9e3779b1);
  return Array.from({ length: count }, () => (state = (Math.imul(state, 1664525) + 1013904223) | 0) >> 15).map(
    (whole) => whole / 2 ** 16,
  );
}

export interface RandomOptions {
  dtype?: DType;
  layout?: Layout;
  requiresGrad?: boolean;
  runtime?: Runtime;
}

export function random(shape: number[], seed: number, { runtime = sw, ...options }: RandomOptions = {}): Tensor {
  return runtime.tensor(noise(sizeOf(shape), seed), { shape, ...options });
}

export const valuesOf = (tensor: Tensor) => Array.from(tensor.data() as ArrayLike<number>);
export const plain = (tensor: Tensor): Plain => ({
  shape: tensor.shape,
  dtype: tensor.dtype,
  values: valuesOf(tensor),
});
export const kindsOf = (body: () => unknown) => sw.trace(body).collectives.map(({ kind }) => kind);

export function expectSameBits(actual: Tensor, expected: Tensor | number[]): void {
  const [got, want] = [valuesOf(actual), Array.isArray(expected) ? expected : valuesOf(expected)];
  expect(got.length).toBe(want.length);
  expect(got.findIndex((value, i) => !Object.is(value, want[i]))).toBe(-1);
}

export function expectClose(actual: Tensor, expected: Tensor | Plain, tolerance: number): void {
  const [got, want] = [valuesOf(actual), ('values' in expected ? expected.values : valuesOf(expected)) as number[]];
  expect(actual.shape).toEqual(expected.shape);
  const errors = got.map((value, i) => Math.abs(value - want[i]) / (1 + Math.abs(want[i])));
  expect(errors.reduce((a, b) => Math.max(a, b), 0)).toBeLessThanOrEqual(tolerance);
}

export function expectRefusal(body: () => unknown, code: string, message: RegExp): void {
  expect(body).toThrow(expect.objectContaining({ code, message: expect.stringMatching(message) }));
}
