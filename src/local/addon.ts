import { createRequire } from 'node:module';
import { ShardwiseError, show } from '../errors.js';

/** An instruction set that the kernels are built for. Both give the same bits. */
export type Simd = 'avx2' | 'portable';

/** What `native/kernels/addon.cc` exports. */
export interface KernelAddon {
  readonly frame: Float64Array;
  readonly kernels: Readonly<Record<string, (...buffers: ArrayBuffer[]) => number | undefined>>;
  readonly cpuHasAvx2: boolean;
  watch(lease: object): number;
  unwatch(slot: number): void;
  collected(slots: Uint32Array): number;
  prepare(buffer: ArrayBuffer): number;
}

export function loadKernels(simd: Simd): KernelAddon {
  try {
    return createRequire(import.meta.url)(`../../build/kernels-${simd}.node`) as KernelAddon;
  } catch (cause) {
    throw new ShardwiseError(
      'KERNEL',
      `the ${simd} kernels did not load (${String(cause).split('\n')[0]}). ` +
        'Build them with "npm rebuild shardwise", or with "npm run build" in a clone.',
      { cause },
    );
  }
}

/** The widest instruction set of this CPU, unless SHARDWISE_SIMD asks for the portable one. */
export function chooseSimd(): Simd {
  const asked = process.env.SHARDWISE_SIMD || 'auto';
  if (asked !== 'auto' && asked !== 'portable') {
    throw new ShardwiseError('INVALID_ARGUMENT', `SHARDWISE_SIMD is ${show(asked)}. Set it to auto or portable.`);
  }
  return asked === 'auto' && loadKernels('portable').cpuHasAvx2 ? 'avx2' : 'portable';
}
