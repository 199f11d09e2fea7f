import { itemSize } from '../dtype.js';
import { ShardwiseError } from '../errors.js';
import { MAX_SHARD_BYTES } from '../limits.js';
import { chooseSimd, loadKernels, type KernelAddon, type Simd } from './addon.js';
import { dtypeCode, type LocalArray } from './array.js';
import { BlockPool } from './block-pool.js';
import { Storage, type Device } from './device.js';

/** Small arrays are cut from a shared slab: a buffer of their own would cost more than their op. */
const SLAB_BYTES = 16384;
const SLAB_ITEM_BYTES = 2048;
const POOLED_BYTES = 32768;
/** The frame takes no greater offset or stride. Only one that leads to no element can be: of an empty array, say. */
const FARTHEST = 2 ** 53;
const NO_SCALARS: readonly number[] = [];

/** The runtimes on an addon share a pool. Only dead memory passes between them. */
const pools = new WeakMap<KernelAddon, BlockPool>();

/** The host's memory, and the native kernels on its cores. */
export class CpuDevice implements Device {
  readonly name: string = 'cpu';
  readonly #frame: Float64Array;
  readonly #kernels: Map<string, number>;
  readonly #run: KernelAddon['run'];
  readonly #pool: BlockPool;
  #slab = new ArrayBuffer(SLAB_BYTES);
  #slabUsed = 0;

  constructor(
    readonly threads: number,
    readonly simd: Simd = chooseSimd(),
  ) {
    const addon = loadKernels(simd);
    this.#frame = addon.frame;
    this.#kernels = new Map(addon.kernels.map((name, number) => [name, number]));
    this.#run = addon.run;
    this.#pool = pools.get(addon) ?? new BlockPool(addon);
    pools.set(addon, this.#pool);
  }

  allocate(bytes: number): Storage {
    if (bytes <= SLAB_ITEM_BYTES) {
      if (this.#slabUsed + bytes > SLAB_BYTES) {
        this.#slab = Buffer.allocUnsafeSlow(SLAB_BYTES).buffer;
        this.#slabUsed = 0;
      }
      const start = this.#slabUsed;
      this.#slabUsed += (bytes + 15) & ~15;
      return new Storage(this, this.#slab, start, bytes);
    }
    if (!(bytes <= MAX_SHARD_BYTES)) {
      throw new ShardwiseError(
        'TOO_LARGE',
        `an array of ${bytes} bytes is over the limit of 2^32 per rank. Shard it over more ranks.`,
      );
    }
    try {
      return bytes >= POOLED_BYTES
        ? this.#pool.lease(this, bytes)
        : new Storage(this, Buffer.allocUnsafeSlow(bytes).buffer, 0, bytes);
    } catch (cause) {
      throw new ShardwiseError(
        'TOO_LARGE',
        `there is no memory for ${bytes} more bytes. Dispose of tensors, or use smaller ones.`,
        { cause },
      );
    }
  }

  release(storage: Storage): void {
    if (storage.slot >= 0) this.#pool.release(storage);
  }

  retaining(kept: boolean): void {
    if (kept) this.#pool.retain();
    else this.#pool.relax();
  }

  run(name: string, arrays: readonly LocalArray[], scalars: readonly (number | bigint)[] = NO_SCALARS): number {
    const number = this.#kernels.get(name);
    if (number === undefined)
      throw new ShardwiseError('KERNEL', `the cpu has no kernel named ${name}. Build the addon again.`);
    this.#describe(number, arrays, scalars);
    const kernel = this.#run;
    try {
      // Spreading a mapped list would cost as much as the native call.
      switch (arrays.length) {
        case 2:
          return kernel(arrays[0].storage.buffer, arrays[1].storage.buffer) ?? 0;
        case 3:
          return kernel(arrays[0].storage.buffer, arrays[1].storage.buffer, arrays[2].storage.buffer) ?? 0;
        case 4:
          return (
            kernel(
              arrays[0].storage.buffer,
              arrays[1].storage.buffer,
              arrays[2].storage.buffer,
              arrays[3].storage.buffer,
            ) ?? 0
          );
        default:
          return kernel(...arrays.map(({ storage }) => storage.buffer)) ?? 0;
      }
    } catch (cause) {
      throw new ShardwiseError('KERNEL', `the ${name} kernel refused its arguments: ${(cause as Error).message}.`, {
        cause,
      });
    }
  }

  /** Fills the frame as `native/kernels/support/frame.h` reads it. */
  #describe(kernel: number, arrays: readonly LocalArray[], scalars: readonly (number | bigint)[]): void {
    const frame = this.#frame;
    frame[0] = kernel;
    frame[1] = this.threads;
    frame[2] = arrays.length;
    frame[3] = scalars.length;
    let at = 4;
    for (let i = 0; i < arrays.length; i++) {
      const { storage, dtype, shape, strides, offset } = arrays[i];
      frame[at++] = dtypeCode(dtype);
      frame[at++] =
        offset === 0 ? storage.byteOffset : Math.min(storage.byteOffset + offset * itemSize(dtype), FARTHEST);
      frame[at++] = shape.length;
      for (let d = 0; d < shape.length; d++) {
        frame[at++] = shape[d];
        frame[at++] = strides[d] < FARTHEST ? strides[d] : FARTHEST;
      }
    }
    for (let i = 0; i < scalars.length; i++) {
      const value = scalars[i];
      frame[at++] = typeof value === 'number' ? value : Number(value);
      frame[at++] = typeof value === 'bigint' ? Number(BigInt.asUintN(32, value >> 32n)) : NaN;
      frame[at++] = typeof value === 'bigint' ? Number(BigInt.asUintN(32, value)) : 0;
    }
  }
}
