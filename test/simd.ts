import type { Backend } from '../src/device/backend.js';
import { usableSimds, type Simd } from '../src/device/cpu/addon.js';
import { Device } from '../src/device/device.js';
import { openCpu } from '../src/device/open.js';
import { createRuntime, TOKENS, type Runtime } from '../src/index.js';

export function runtimeOn(simd: Simd, threads: number): Runtime {
  const device = openCpu(threads, simd);
  return createRuntime({ configure: (container) => void container.rebind(TOKENS.device).toConstantValue(device) });
}

/** A runtime on each instruction set that this CPU has, the portable one first. */
export const onEverySimd = (threads: number): Runtime[] => usableSimds().map((simd) => runtimeOn(simd, threads));

export const deviceOn = (backend: Backend): Device => new Device({ name: backend.name, backendOf: () => backend });
