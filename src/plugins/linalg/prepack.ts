import { defineOp } from '../../core/op.js';
import { isFloat, itemSize, widened } from '../../dtype.js';
import { ShardwiseError, show } from '../../errors.js';
import * as local from '../../local/index.js';
import { mostly, transposed } from './gemm.js';

/** A row of a panel, as in `native/kernels/linalg/panels.h`. */
const PANEL_BYTES = 64;

/** A weight [out, in] in the form in which the native kernels multiply by its transpose. */
export const panels = new local.Derived((weight) => {
  const dtype = widened(weight.dtype);
  const width = PANEL_BYTES / itemSize(dtype);
  const packed = local.empty(weight.device, [Math.ceil(weight.shape[0] / width), weight.shape[1], width], dtype);
  weight.device.run('pack', [packed, transposed(weight)]);
  return packed;
});

export const prepack = defineOp({
  name: 'prepack',
  summary:
    'Packs a matrix once for all later calls of `transition`, and returns a view of it. After a write, the next call packs it again.',
  inputs: ['weight'],
  view: (weight) => [weight],

  infer_layout([weight]) {
    if (weight.ndim !== 2) throw new ShardwiseError('SHAPE', `weight has shape ${show(weight.shape)}. Pass a matrix.`);
    if (!isFloat(weight.dtype)) throw new ShardwiseError('DTYPE', `weight is ${weight.dtype}. Pass a float tensor.`);
    return [{ inputs: [weight], outputs: [weight] }];
  },

  kernel([weight], _attrs, { plan }) {
    // The terms of a pending sum are replaced before any product reads them.
    if (!plan.inputs[0].partial) panels.keep(weight);
    return weight;
  },

  saves: [],
  vjp: (grad) => [grad],

  samples: (draw) => ({
    inputs: [draw.tensor({ shape: { minDims: mostly(draw, 2, 0), maxDims: 2 }, dtype: mostly(draw, 'float', 'all') })],
  }),
});
