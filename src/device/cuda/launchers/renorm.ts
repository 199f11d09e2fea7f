import { isFloat } from '../../../dtype.js';
import type { LocalArray } from '../../array.js';
import type { KernelScalar } from '../../kernels.js';
import { real, type Launchers, type Stream } from '../launch.js';
import { runByTeams } from '../teams.js';
import { requireThat } from '../walk.js';

function run(
  stream: Stream,
  kernel: string,
  [powers, table, rows]: readonly LocalArray[],
  scalars: readonly KernelScalar[],
): void {
  requireThat(table.ndim === 2 && isFloat(table.dtype), 'the table must be a matrix of floats');
  const [count, pointer] = [rows.size, stream.pointerTo(powers, 'float64', rows.size)];
  const work = { count, length: table.shape[1], across: false };
  const listed = [table, table.shape, table.strides, rows.contiguous(), count];
  runByTeams(stream, 'renorm', `sw::${kernel}`, work, listed, pointer, scalars.map(real));
}

export const RENORM: Launchers<'rowPowers' | 'limitRows'> = {
  rowPowers: (stream, arrays, scalars) => run(stream, 'rowPowers', arrays, scalars),
  limitRows: (stream, arrays, scalars) => run(stream, 'limitRows', arrays, scalars),
};
