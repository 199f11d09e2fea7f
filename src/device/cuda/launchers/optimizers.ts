import { widened } from '../../../dtype.js';
import type { LocalArray } from '../../array.js';
import type { KernelScalar } from '../../kernels.js';
import { real, realType, type Launchers, type Stream } from '../launch.js';
import { requireSameShape, requireThat } from '../walk.js';

function update(
  stream: Stream,
  kernel: string,
  [parameter, grad]: readonly [LocalArray, LocalArray],
  state: readonly (LocalArray | undefined)[],
  scalars: readonly KernelScalar[],
): void {
  const { dtype, size } = parameter;
  requireSameShape(parameter, grad);
  requireThat(parameter.isContiguous && grad.isContiguous, 'the arrays must be contiguous');
  const pointers = state.map((array) => (array ? stream.pointerTo(array, widened(dtype), size) : 0));
  const parameters = [size, parameter, grad, pointers, scalars.map(real)];
  stream.run('optimizers', `sw::${kernel}<${realType(dtype)}>`, stream.gridFor(size), parameters);
}

export const OPTIMIZERS: Launchers<'sgdStep' | 'adamStep'> = {
  sgdStep: (stream, [parameter, grad, buffer], scalars) =>
    update(stream, 'sgdStep', [parameter, grad], [buffer], scalars),
  adamStep: (stream, [parameter, grad, ...state], scalars) =>
    update(stream, 'adamStep', [parameter, grad], state, scalars),
};
