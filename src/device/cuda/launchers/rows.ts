import { widened } from '../../../dtype.js';
import type { LocalArray } from '../../array.js';
import type { KernelScalar } from '../../kernels.js';
import { real, realType, type Launchers, type Parameter, type Stream } from '../launch.js';
import { runByTeams, workOn } from '../teams.js';
import { requireSameShape, Rows } from '../walk.js';

function run(
  stream: Stream,
  kernel: string,
  arrays: readonly LocalArray[],
  dim: KernelScalar,
  ...rest: Parameter[]
): void {
  requireSameShape(...arrays);
  const rows = Rows.along(dim, ...arrays);
  if (rows.length > 0) runByTeams(stream, 'rows', `sw::${kernel}`, workOn(rows), rows, arrays, rest);
}

function softmax(
  kernel: string,
  name: string,
): (stream: Stream, arrays: readonly LocalArray[], scalars: readonly KernelScalar[]) => void {
  return (stream, arrays, [dim]) =>
    run(stream, `${kernel}<sw::fn::${name}, ${realType(arrays[1].dtype)}>`, arrays, dim);
}

function perColumn(stream: Stream, row: LocalArray, x: LocalArray, dim: KernelScalar): number {
  return stream.pointerTo(row, widened(x.dtype), x.shape[Number(dim)]);
}

export const ROWS: Launchers<`${'softmax' | 'logSoftmax' | 'normalize'}${'' | 'Backward'}Rows`> = {
  softmaxRows: softmax('softmax', 'Softmax'),
  logSoftmaxRows: softmax('softmax', 'LogSoftmax'),
  softmaxBackwardRows: softmax('softmaxBackward', 'SoftmaxBackward'),
  logSoftmaxBackwardRows: softmax('softmaxBackward', 'LogSoftmaxBackward'),

  normalizeRows(stream, [out, x, ...parameters], [dim, eps, centers]) {
    const pointers = parameters.map((row) => perColumn(stream, row, x, dim));
    run(stream, `normalize<${realType(x.dtype)}>`, [out, x], dim, pointers, real(eps), centers);
  },

  normalizeBackwardRows(stream, [out, terms, grad, x, weight], [dim, eps, centers]) {
    const pointer = perColumn(stream, weight, x, dim);
    run(stream, `normalizeBackward<${realType(x.dtype)}>`, [out, terms, grad, x], dim, pointer, real(eps), centers);
  },
};
