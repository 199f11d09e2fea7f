/** Compares the CUDA device with the CPU, whose kernels have references of their own. */
import { expect } from 'vitest';
import { createRuntime, type Runtime, type Tensor } from '../../src/index.js';

const pairOf = (exact: boolean) =>
  (['cpu', 'cuda'] as const).map((device) => createRuntime({ device, exact, seed: 0, transport: 'embedded' }));
const pairs = new Map<boolean, Runtime[]>();

/** Runs `body` on the CPU and on CUDA, from one seed, and returns the tensors of each. */
export function onBoth(body: (sw: Runtime) => Tensor | Tensor[], { exact = false } = {}): Tensor[][] {
  if (!pairs.has(exact)) pairs.set(exact, pairOf(exact));
  return pairs.get(exact)!.map((sw) => {
    sw.manualSeed(0);
    return [body(sw)].flat();
  });
}

/** Every NaN counts as one, and the signs of zeros are told apart. */
export function expectSameBits(body: (sw: Runtime) => Tensor | Tensor[], options: { exact?: boolean } = {}): void {
  const [expected, got] = onBoth(body, options);
  expect(got.map(({ device, dtype, shape }) => [device, dtype, shape])).toEqual(
    expected.map(({ dtype, shape }) => ['cuda', dtype, shape]),
  );
  expected.forEach((tensor, k) => {
    const [wanted, values] = [tensor.data(), got[k].data()];
    const at = (wanted as Float64Array).findIndex((value, i) => !Object.is(value, values[i]));
    expect(at, `result ${k} has ${values[at]} at position ${at}, where the CPU has ${wanted[at]}`).toBe(-1);
  });
}
