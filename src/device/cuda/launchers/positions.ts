import { dtypeCode } from '../../../dtype.js';
import { range } from '../../../layout/shape.js';
import { MAX_DIMS } from '../../../limits.js';
import { LocalArray } from '../../array.js';
import type { Launchers, Parameter } from '../launch.js';
import { requireThat } from '../walk.js';
import { POINTWISE } from './pointwise.js';
import { SCANS } from './scans.js';

/** `Mask` in `positions.cu`. */
function inParts(mask: LocalArray, starts: LocalArray): Parameter {
  requireThat(mask.dtype === 'bool' && mask.isContiguous, 'the mask must be contiguous bools');
  requireThat(starts.ndim === 1 && starts.size > 0, 'each block needs a start');
  return [mask, mask.size, starts.size];
}

export const POSITIONS: Launchers<'countTrue' | 'listTrue' | 'repeatPositions'> = {
  countTrue(stream, [starts, total, mask]) {
    const counts = LocalArray.empty(starts.device, starts.shape, 'int64');
    stream.run(
      'positions',
      'sw::countTrue',
      stream.gridFor(starts.size, 1),
      inParts(mask, starts),
      stream.addressOf(counts),
    );
    SCANS.cumsum(stream, [starts, counts], [0, 0]);
    total.assign(starts.select(0, starts.size - 1));
    POINTWISE.sub(stream, [starts, starts, counts], [dtypeCode('int64')]);
  },

  listTrue(stream, [out, starts, mask], offset) {
    const { ndim, shape } = mask;
    requireThat(out.ndim === 2 && out.shape[1] === ndim, 'the output must be [count, ndim]');
    if (out.size === 0) return;
    const dims = [shape, offset].map((list) => range(MAX_DIMS).map((d) => list[d] ?? 0));
    const pointers = [starts, out].map((array) => stream.pointerTo(array, 'int64'));
    stream.run(
      'positions',
      'sw::listTrue',
      stream.gridFor(starts.size, 1),
      inParts(mask, starts),
      pointers,
      out.shape,
      dims,
    );
  },

  repeatPositions(stream, [out, counts]) {
    const ends = LocalArray.empty(out.device, [counts.size], 'int64');
    SCANS.cumsum(stream, [ends, counts.reshape(ends.shape)], [0, 0]);
    const parameters = [stream.pointerTo(out, 'int64'), out.size, stream.addressOf(ends), ends.size];
    stream.run('positions', 'sw::repeatPositions', stream.gridFor(out.size), parameters);
  },
};
