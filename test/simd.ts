import { createRuntime, TOKENS, type Runtime } from '../src/index.js';
import { usableSimds, type Simd } from '../src/local/addon.js';
import { CpuDevice } from '../src/local/cpu.js';

export function runtimeOn(simd: Simd, threads: number): Runtime {
  const device = new CpuDevice(threads, simd);
  return createRuntime({ configure: (container) => void container.rebind(TOKENS.device).toConstantValue(device) });
}

/** A runtime on each instruction set that this CPU has, the portable one first. */
export const onEverySimd = (threads: number): Runtime[] => usableSimds().map((simd) => runtimeOn(simd, threads));
