/** Compares the CUDA device with the CPU, whose kernels have references of their own. */
import { expect } from 'vitest';
import { createRuntime, type Runtime, type Tensor } from '../../src/index.js';

const RUNTIMES = (['cpu', 'cuda'] as const).map((device) => createRuntime({ device, seed: 0, transport: 'embedded' }));

/** Every NaN counts as one, and the signs of zeros are told apart. */
export function expectSameBits(body: (sw: Runtime) => Tensor | Tensor[]): void {
  const [expected, got] = RUNTIMES.map((sw) => {
    sw.manualSeed(0);
    return [body(sw)].flat();
  });
  expect(got.map(({ device, dtype, shape }) => [device, dtype, shape])).toEqual(
    expected.map(({ dtype, shape }) => ['cuda', dtype, shape]),
  );
  expected.forEach((tensor, k) => {
    const [wanted, values] = [tensor.data(), got[k].data()];
    const at = (wanted as Float64Array).findIndex((value, i) => !Object.is(value, values[i]));
    expect(at, `result ${k} has ${values[at]} at position ${at}, where the CPU has ${wanted[at]}`).toBe(-1);
  });
}
