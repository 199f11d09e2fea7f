/** A GPU with little room. */
import { expect, it } from 'vitest';
import { runNode, succeeds, TSX } from '../program.js';
import { describeEmulated, emulated } from './emulated.js';

const MIB = 2 ** 20;

/** What a function returns in a process of its own, with `sw` on a GPU of this size. */
async function onGpuOf(bytes: number, body: string): Promise<unknown> {
  const script = `
    import { createRuntime } from './src/index.ts';
    import { Gpu } from './src/device/cuda/gpu.ts';
    const [sw, gpu, MIB] = [createRuntime({ device: 'cuda' }), Gpu.open(0), 2 ** 20];
    const bytes = (count) => sw.empty([count], { dtype: 'uint8' });
    const refusal = (call) => { try { call(); } catch ({ code, message }) { return code + ' ' + message; } };
    console.log(JSON.stringify((() => { ${body} })()));`;
  const env = await emulated({ MEMORY: bytes });
  return JSON.parse(await succeeds(runNode([...TSX, '--input-type=module', '-e', script], { env })));
}

describeEmulated('a full GPU', () => {
  it.each([
    ["a kernel's code", 'x.neg()', [-1, -2, -3, -4]],
    ['cuBLAS', 'x.matmul(x)', [7, 10, 15, 22]],
  ])('says that it has no room for %s, and finds it once arrays are freed', async (what, call, values) => {
    const body = `
      const x = sw.tensor([[1, 2], [3, 4]]);
      const [result, held] = [x.clone(), [bytes(4096)]];
      while (gpu.freeBytes() >= 1024) held.push(bytes(2 ** Math.floor(Math.log2(gpu.freeBytes()))));
      result.dispose();
      const refused = refusal(() => ${call});
      for (const each of held) each.dispose();
      return [refused, [...${call}.data()]];`;
    expect(await onGpuOf(4 * MIB, body)).toEqual([
      expect.stringMatching(`^OUT_OF_MEMORY .*no room for ${what}.* the largest have ${2 * MIB}, `),
      values,
    ]);
  });

  it('is not filled by the rounding of sizes', async () => {
    const body = 'return [33, 17, 13].map((size) => bytes(size * MIB + 16)).length';
    expect(await onGpuOf(64 * MIB, body)).toBe(3);
  });

  it('is not filled by garbage where other processes hold most of it', async () => {
    const body = `
      gpu.allocate(240 * MIB);
      return Math.min(...Array.from({ length: 24 }, () => (bytes(MIB), gpu.freeBytes())));`;
    expect(await onGpuOf(256 * MIB, body)).toBeGreaterThan(8 * MIB);
  });
});
