/** Computes in a 16-bit float, while the parameters and their gradients stay float32. */
import { Tensor } from '../../core/tensor.js';
import type { DType } from '../../dtype.js';
import { Node, type Gradients } from '../../tape/node.js';
import { tapeOf } from '../../tape/requests.js';
import { alias } from '../../tape/saved.js';
import { isParameter, withReplaced } from '../modules/fields.js';
import type { Module } from '../modules/module.js';
import { mapTensors } from '../modules/nests.js';
import { LEVEL, wrapForward } from '../modules/wrap.js';
import { fieldsBelow } from './fields-below.js';

/** The gradient of a cast from float32. The op's own would reduce and round each micro-batch's pending sum. */
class WidenNode extends Node {
  pull([grad]: Gradients): Gradients {
    const { home, spec, locals } = grad!.ready();
    if (spec.partial?.op !== 'sum' || tapeOf(grad!).enabled) return [grad!.to('float32')];
    // The terms are held in float32 already.
    const terms = locals.map((local) => local.clone());
    return [Tensor.owning(home, spec.with({ dtype: 'float32' }), terms)];
  }
}

function lowered(tensor: Tensor, dtype: DType): Tensor {
  if (tensor.dtype !== 'float32') return tensor;
  const tape = tapeOf(tensor);
  const edge = tape.enabled ? tape.edgeOf(tensor) : undefined;
  const copy = tape.with(false, () => tensor.to(dtype));
  return edge ? alias(copy, { node: new WidenNode('cast', [edge], [copy.spec]), index: 0 }) : copy;
}

/** Has every module cast its float32 inputs and parameters for the length of a call. Buffers stay as they are. */
export function computeIn(model: Module, dtype: DType): void {
  for (const [, module] of model.namedModules()) {
    // Those below too, since a module may read a child's weight without calling the child.
    const fields = fieldsBelow(module).filter(({ value }) => isParameter(value));
    wrapForward(
      module,
      (next, args) => {
        const lower = (tensor: Tensor): Tensor => lowered(tensor, dtype);
        const present = fields.filter(({ holder, key }) => holder[key] instanceof Tensor);
        return withReplaced(present, lower, () => next(...mapTensors(args, lower)));
      },
      // Before a gather, which then moves half the bytes.
      LEVEL.gather + 1,
    );
  }
}
