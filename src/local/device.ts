import type { LocalArray } from './array.js';

/** A block of a device's memory. Its contents are undefined until written. */
export class Storage {
  /** @internal Set once a tensor owns it, so that no other tensor or rank comes to share it by accident. */
  claimed: boolean = false;
  /** @internal The pool's number for it, or -1. */
  slot: number = -1;
  /** @internal Counts the writes to the tensors on it. */
  writes: number = 0;

  constructor(
    readonly device: Device,
    public buffer: ArrayBuffer,
    readonly byteOffset: number,
    readonly byteLength: number,
  ) {}
}

/** Where arrays live and kernels run. */
export interface Device {
  readonly name: string;
  allocate(bytes: number): Storage;
  /** Gives a block back before the garbage collector would. Its arrays must not be used again. */
  release(storage: Storage): void;
  /** A hint that arrays are being kept for a backward pass, or that one has just let go of them. */
  retaining?(kept: boolean): void;
  /** Runs a native kernel, outputs first, and returns its number. Kernel names may change between releases. */
  run(kernel: string, arrays: readonly LocalArray[], scalars?: readonly (number | bigint)[]): number;
}
