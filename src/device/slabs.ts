/** Small blocks of the host's memory are cut from shared slabs: a buffer of their own would cost more than their op. */
import type { Block } from './backend.js';

export const MOST_SLAB_ITEM_BYTES = 2048;

interface Slab {
  readonly bytes: number;
  buffer: ArrayBuffer;
  used: number;
}

const slabOf = (bytes: number): Slab => ({ bytes, buffer: new ArrayBuffer(bytes), used: 0 });

/** A block that is kept keeps its whole slab, so the smaller blocks share smaller ones. */
const [TINY, SMALL, LARGE] = [1024, 4096, 16384].map(slabOf);
/** Most ops take a plain number, and no result keeps it. */
const NUMBERS = slabOf(16384);

export function cutFromSlab(block: Block): void {
  cut(block, block.byteLength <= 16 ? TINY : block.byteLength <= 128 ? SMALL : LARGE);
}

export function cutForNumber(block: Block): void {
  cut(block, NUMBERS);
}

function cut(block: Block, slab: Slab): void {
  const bytes = block.byteLength;
  if (slab.used + bytes > slab.bytes) {
    slab.buffer = Buffer.allocUnsafeSlow(slab.bytes).buffer;
    slab.used = 0;
  }
  block.buffer = slab.buffer;
  block.start = slab.used;
  slab.used += (bytes + 15) & ~15;
}

let viewed = NUMBERS.buffer;
let view = new DataView(viewed);

/** A view of a whole buffer. The last one usually serves, and a new one would cost more than a small op. */
export function viewOf(buffer: ArrayBuffer): DataView {
  if (buffer !== viewed) view = new DataView((viewed = buffer));
  return view;
}
