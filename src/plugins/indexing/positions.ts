/** Lists of indices from a rank's own masks. */
import { local, MAX_SHARD_BYTES, type Fault, type LocalArray, type Site } from '../../kit.js';

/** The elements of a mask that one thread takes at a time. */
const BLOCK = 65536;

/** The index of each element that is not zero, in row-major order and with `offset` added: int64 `[count, ndim]`. */
export function trueIndices(array: LocalArray, offset: readonly number[]): LocalArray {
  const { device } = array;
  const mask = array.to('bool').contiguous();
  const starts = local.empty(device, [Math.ceil(mask.size / BLOCK) || 1], 'int64');
  const total = local.empty(device, [], 'int64');
  device.launch('countTrue', [starts, total, mask]);
  const out = local.empty(device, [Number(total.item()), mask.ndim], 'int64');
  device.launch('listTrue', [out, starts, mask], offset);
  return out;
}

/** The row-major position of each element that is not zero. */
export function truePositions(array: LocalArray): LocalArray {
  return trueIndices(array.reshape([array.size]), [0]).select(1, 0);
}

/** Whether a list of the true elements among `size`, at `bytes` each, could be too long for some device. */
export function mayOverflow(size: number, bytes: number): boolean {
  return size * bytes > MAX_SHARD_BYTES;
}

/** Refuses a list that would be too long. The mask is read only if that is possible. */
export function overflowFault(mask: LocalArray, bytes: number, { maxBytes }: Site): Fault | undefined {
  const fits = (count: number): boolean => count * bytes <= maxBytes;
  if (fits(mask.size) || fits(Number(local.sum(mask.to('bool')).item()))) return undefined;
  const message = 'more elements are picked than one rank can list. Pick fewer at a time, or shard over more ranks.';
  return { position: -1, code: 'TOO_LARGE', message };
}
