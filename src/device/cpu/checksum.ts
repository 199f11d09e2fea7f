import { chooseSimd, loadKernels, type KernelAddon } from './addon.js';

let checksum: KernelAddon['checksum'] | undefined;

/** A hash of 32 bits, the same on every host. It reads about as fast as a copy does, unlike zlib's CRC. */
export function checksumOfBytes(bytes: Uint8Array): number {
  checksum ??= loadKernels(chooseSimd()).checksum;
  return checksum(bytes);
}
