/** Small blocks of the host's memory are cut from a shared slab: a buffer of their own would cost more than their op. */
import type { Block } from './backend.js';

const SLAB_BYTES = 16384;
export const MOST_SLAB_ITEM_BYTES = 2048;

let slab = new ArrayBuffer(SLAB_BYTES);
let used = 0;

export function cutFromSlab(block: Block): void {
  if (used + block.byteLength > SLAB_BYTES) {
    slab = Buffer.allocUnsafeSlow(SLAB_BYTES).buffer;
    used = 0;
  }
  block.buffer = slab;
  block.start = used;
  used += (block.byteLength + 15) & ~15;
}

let viewed = slab;
let view = new DataView(viewed);

/** A view of a whole buffer. The last one usually serves, and a new one would cost more than a small op. */
export function viewOf(buffer: ArrayBuffer): DataView {
  if (buffer !== viewed) view = new DataView((viewed = buffer));
  return view;
}
