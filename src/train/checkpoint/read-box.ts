/** Reading a box of a stored array without reading the rest. */
import { Tensor, type Home } from '../../core/tensor.js';
import type { LocalArray } from '../../device/array.js';
import { freeingTemporaries } from '../../device/temporaries.js';
import { itemSize, type DType } from '../../dtype.js';
import { ShardwiseError } from '../../errors.js';
import type { Box } from '../../layout/box.js';
import { checkLayout, type Layout } from '../../layout/layout.js';
import { Spec } from '../../layout/spec.js';
import { empty } from '../../local/create.js';
import type { ByteSource } from './files.js';
import type { Described } from './safetensors-header.js';
import type { Widening } from './widening.js';

/** Runs that are closer than a page are read as one, since the disk delivers the bytes between them anyway. */
const PAGE_BYTES = 4096;
/** The most bytes read at once, which bounds the memory beside the result. */
export const READ_BYTES = 2 ** 22;

/** Where the elements of an array lie among some bytes. */
export interface StoredArray {
  readonly source: ByteSource;
  readonly start: number;
  readonly dtype: DType;
  /** How the elements become that dtype, if they are stored as another. */
  readonly widening?: Widening | undefined;
  /** In elements. */
  readonly strides: readonly number[];
  readonly bigEndian?: boolean;
}

/** Reverses the bytes of each element, in place. */
export function swapBytes(bytes: Uint8Array, size: number): void {
  const buffer = Buffer.from(bytes.buffer, bytes.byteOffset, bytes.length);
  if (size > 1) buffer[size === 2 ? 'swap16' : size === 4 ? 'swap32' : 'swap64']();
}

/** Fills `into`, cast to its dtype, with the box of its shape whose first element has the index `offset`. */
export function readBox(stored: StoredArray, offset: readonly number[], into: LocalArray): void {
  if (into.size === 0) return;
  const { source, strides, dtype, widening } = stored;
  const size = widening?.bytes ?? itemSize(dtype);
  const dims = [...strides.keys()].filter((d) => into.shape[d] > 1).sort((a, b) => strides[a] - strides[b]);
  let [span, gap] = [1, 0];
  for (const d of dims) {
    gap = Math.max(gap, strides[d] - span);
    span += (into.shape[d] - 1) * strides[d];
  }
  if (gap * size >= PAGE_BYTES || span * size > READ_BYTES) {
    const d = dims.at(-1)!;
    const half = Math.floor(into.shape[d] / 2);
    readBox(stored, offset, into.narrow(d, 0, half));
    readBox(stored, offset.with(d, offset[d] + half), into.narrow(d, half, into.shape[d] - half));
    return;
  }
  // The kernels rely on a bool being 0 or 1, which the cast from uint8 ensures.
  const run = empty(into.device.host, [span], dtype === 'bool' ? 'uint8' : dtype);
  const bytes = widening ? new Uint8Array(span * size) : run.bytes();
  source.read(stored.start + size * offset.reduce((sum, index, d) => sum + index * strides[d], 0), bytes);
  if (stored.bigEndian) swapBytes(bytes, size);
  widening?.widen(bytes, run.bytes(), source.path);
  freeingTemporaries(() => into.assign(run.view({ shape: into.shape, strides, offset: 0 })));
  run.storage.release();
}

/** The spec in which to load a tensor. An error says `where` it is stored, since its shape comes from there. */
export function specOfStored(where: string, { dtype, shape }: Described, layout: Layout | undefined): Spec {
  try {
    return Spec.of(shape, dtype, layout === undefined ? undefined : checkLayout(layout)).resolved();
  } catch (error) {
    throw error instanceof ShardwiseError ? new ShardwiseError(error.code, `for ${where}, ${error.advice}`) : error;
  }
}

/** A tensor whose shards in this process are written by `fill`, once for each distinct box. */
export function readTensor(home: Home, spec: Spec, fill: (box: Box, into: LocalArray) => void): Tensor {
  const { mover } = home;
  mover.checkFits(spec);
  const filled = new Map<string, LocalArray>();
  const arrays = mover.lockstep.ranksOf(spec.mesh).map((rank) => {
    const box = spec.boxOf(rank);
    const key = JSON.stringify(box);
    const device = mover.deviceOf(spec.mesh, rank);
    if (filled.has(key)) return filled.get(key)!.cloneOn(device);
    const array = empty(device, box.shape, spec.dtype);
    fill(box, array);
    filled.set(key, array);
    return array;
  });
  return Tensor.owning(home, spec, arrays);
}
