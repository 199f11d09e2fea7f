import { isFloat } from '../../../dtype.js';
import { LocalArray } from '../../array.js';
import type { ArraysOf, ScalarsOf } from '../../kernels.js';
import { real, THREADS, type Launchers, type Stream } from '../launch.js';
import { requireCollapsed, requireSameShape, Rows } from '../walk.js';

/** The elements that one thread takes, where a row may be cut. */
const PIECE = 1024;
/** The pieces of a block whose elements are neighbours. Its tile then has 32 elements of each. */
const HEIGHT = 64;

function scan(
  stream: Stream,
  join: 'Add' | 'Mul',
  [out, x, start]: ArraysOf<'cumsum', LocalArray>,
  [dim, backward]: ScalarsOf<'cumsum'>,
): void {
  requireSameShape(out, x);
  if (start) requireCollapsed(start, x, dim);
  const rows = Rows.along(dim, x, out, start ?? out);
  if (x.size === 0) return;
  const [ofFloats, unit, count] = [isFloat(x.dtype), Number(join === 'Mul'), rows.starts.size];
  // Cutting a row changes how floats round, and the product of one piece may overflow where the running one does not.
  const mayCut = !ofFloats || (join === 'Add' && !stream.exact);
  const cuts = mayCut && rows.length > 4 * PIECE && count < THREADS * stream.gpu.multiprocessors;
  const length = cuts ? PIECE : rows.length;
  const pieces = Math.ceil(rows.length / length);
  const height = Math.min(rows.lieAcross ? THREADS : HEIGHT, count * pieces);
  const run = (to: LocalArray | undefined, before: number, totals: number): void =>
    stream.run(
      'scan',
      `sw::scan<${ofFloats ? 'double' : 'int64_t'}, sw::fn::${join}>`,
      stream.gridFor(count * pieces, height, Math.min(THREADS, height * length)),
      [rows, x, to, start, ofFloats ? real(unit) : unit, backward, length, height, rows.lieAcross, before, totals],
    );
  if (!cuts) return run(out, 0, 0);
  const totals = LocalArray.empty(out.device, [pieces, count], ofFloats ? 'float64' : 'int64');
  run(undefined, 0, stream.addressOf(totals));
  scan(stream, join, [totals, totals], [0, 0]);
  run(out, stream.addressOf(totals), 0);
}

export const SCANS: Launchers<'cumsum' | 'cumprod'> = {
  cumsum: (stream, arrays, scalars) => scan(stream, 'Add', arrays, scalars),
  cumprod: (stream, arrays, scalars) => scan(stream, 'Mul', arrays, scalars),
};
