/** From the names that users write to devices. */
import type { Simd } from './cpu/addon.js';
import { CpuBackend } from './cpu/backend.js';
import { cudaBackends } from './cuda/backend.js';
import { Device, type DeviceSetup } from './device.js';
import { MetaBackend } from './meta.js';

/** Where tensors live: `'cuda'` gives each rank a GPU as far as there are enough, and `'cuda:1'` gives all that one. */
export type DeviceName = 'cpu' | 'cuda' | `cuda:${number}` | 'meta';

export const DEVICE_ADVICE = "Use 'cpu', 'cuda', a GPU by its number as in 'cuda:1', or 'meta'";

export function isDeviceName(name: unknown): name is DeviceName {
  return typeof name === 'string' && /^(cpu|meta|cuda(:(0|[1-9]\d{0,5}))?)$/.test(name);
}

/** What a runtime's devices share. */
export interface DeviceOptions extends Pick<DeviceSetup, 'stages' | 'marks' | 'totals'> {
  /** Every result must have the CPU's bits. */
  readonly exact?: boolean | undefined;
  /** This process's number among those of its host, if it holds just one rank of a job. */
  readonly place?: number | undefined;
}

export function openCpu(threads: number, simd?: Simd, options: DeviceOptions = {}): Device {
  const backend = new CpuBackend(threads, simd);
  return new Device({ ...options, name: 'cpu', backendOf: () => backend });
}

export function openDevice(name: DeviceName, host: Device, options: DeviceOptions = {}): Device {
  if (name === 'cpu') return host;
  if (name === 'meta') {
    const backend = new MetaBackend();
    return new Device({ ...options, name, host, backendOf: () => backend });
  }
  const ordinal = name === 'cuda' ? undefined : Number(name.slice('cuda:'.length));
  return new Device({ ...options, name, host, ...cudaBackends(ordinal, options) });
}
