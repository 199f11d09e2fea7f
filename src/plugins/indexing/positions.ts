/** Lists of indices from a rank's own masks. */
import type { LocalArray } from '../../local/array.js';
import * as local from '../../local/index.js';

/** The elements of a mask that one thread takes at a time. */
const BLOCK = 65536;

/** The index of each element that is not zero, in row-major order and with `offset` added: int64 `[count, ndim]`. */
export function trueIndices(array: LocalArray, offset: readonly number[]): LocalArray {
  const { device } = array;
  const mask = array.to('bool').contiguous();
  const starts = local.empty(device, [Math.ceil(mask.size / BLOCK) || 1], 'int64');
  const out = local.empty(device, [device.run('countTrue', [starts, mask]), mask.ndim], 'int64');
  device.run('listTrue', [out, starts, mask], offset);
  return out;
}

/** The row-major position of each element that is not zero. */
export function truePositions(array: LocalArray): LocalArray {
  return trueIndices(array.reshape([array.size]), [0]).select(1, 0);
}
