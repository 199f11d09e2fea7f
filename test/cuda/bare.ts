/** A GPU without tensors, for kernels that a test writes itself. */
import { kernelSource } from '../../src/device/cuda/compiler.js';
import { Gpu } from '../../src/device/cuda/gpu.js';

export { compileKernel } from '../../src/device/cuda/compiler.js';
export { describeGpu, gpuCount } from '../../src/device/cuda/gpu.js';
export { findLibrary } from '../../src/device/cuda/libraries.js';
export { Gpu, kernelSource };

export async function outcomeOf(body: () => unknown): Promise<unknown> {
  try {
    return (await body()) ?? null;
  } catch (error) {
    const { name, code, message } = error as NodeJS.ErrnoException;
    return { name, code, message };
  }
}

/** Launches a kernel with this body, which has `out`, the address of some words, and `t`, its thread. */
export function launch(body: string, out: number, { blocks = 1, threads = 1, sharedBytes = 0, gpu = 0 } = {}): void {
  const text = `__global__ void trial(unsigned* out) {\nconst unsigned t = threadIdx.x;\n${body}\n}`;
  const kernel = Gpu.open(gpu).kernel(kernelSource('trial.cu', text), 'trial');
  const parameters = new Uint8Array(BigUint64Array.of(BigInt(out)).buffer);
  Gpu.open(gpu).launch(kernel, blocks, threads, sharedBytes, parameters, 8);
}

export function wordsAt(address: number, count: number, gpu = 0): number[] {
  const words = new Uint32Array(count);
  Gpu.open(gpu).download(address, new Uint8Array(words.buffer));
  return [...words];
}

/** The words that a kernel leaves where there were zeros. */
export function wordsAfter(body: string, count: number, grid: Parameters<typeof launch>[2] = {}): number[] {
  const out = Gpu.open(0).allocate(4 * count)!;
  Gpu.open(0).fill(out, 0, 4 * count);
  launch(body, out, grid);
  return wordsAt(out, count);
}
