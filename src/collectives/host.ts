import { totalmem } from 'node:os';

/** The bytes of memory on this host, or in its container if that is less. */
export function hostMemory(): number {
  return Math.min(totalmem(), process.constrainedMemory() || Infinity);
}
