import { LocalArray } from '../../array.js';
import type { KernelScalar } from '../../kernels.js';
import { lineOf, real, realType, type Launchers, type Parameter, type Stream } from '../launch.js';
import { indexAlong, requireCollapsed, requireSameShape, requireThat, Rows, stridesIn, Walk } from '../walk.js';
import { FOLDS } from './folds.js';

/** `Classes` in `class_loss.cu`. */
function classesOf(
  stream: Stream,
  weights: LocalArray,
  [, first, ignored, smoothing]: readonly KernelScalar[],
): Parameter {
  const line = lineOf(weights);
  const smoothed = smoothing ? LocalArray.empty(weights.device, [1], 'float64') : undefined;
  if (smoothed) FOLDS.sumWide(stream, [smoothed, weights], [0]);
  return [line, weights.size, first, ignored, real(smoothing), smoothed];
}

export const CLASS_LOSSES: Launchers<'classPicks' | 'classLosses' | 'classGradient'> = {
  classPicks(stream, [picks, x, targets], [dim, first]) {
    for (const array of [picks, targets]) requireCollapsed(array, x, dim);
    const rows = Rows.along(dim, x, picks, targets);
    stream.run('class_loss', 'sw::classPicks', stream.gridFor(rows.starts.size), rows, x, picks, targets, first);
  },

  classLosses(stream, arrays, scalars) {
    const perRow = arrays.slice(0, -1);
    requireSameShape(...perRow);
    const walk = Walk.over(...perRow);
    stream.run(
      'class_loss',
      'sw::classLosses',
      stream.gridFor(walk.size),
      walk,
      perRow,
      classesOf(stream, arrays[7], scalars),
    );
  },

  classGradient(stream, [out, grad, targets, weights], scalars) {
    const [{ shape }, [dim, first, , , holdsSoftmax]] = [out, scalars.map(Number)];
    for (const array of [grad, targets]) requireCollapsed(array, out, dim);
    requireThat(first >= 0 && first + shape[dim] <= weights.size, 'the rows reach outside the classes');
    const walk = Walk.along(shape, [
      ...[out, grad, targets].map((array) => stridesIn(array, shape)),
      indexAlong(dim, shape),
    ]);
    const parameters = [walk, out, grad, targets, classesOf(stream, weights, scalars), holdsSoftmax];
    stream.run('class_loss', `sw::classGradient<${realType(out.dtype)}>`, stream.gridFor(walk.size), parameters);
  },
};
