import {
  defineComposite,
  defineOp,
  isFloat,
  local,
  ShardwiseError,
  show,
  wholeDim,
  type Draw,
  type Sample,
} from '../../kit.js';
import { mostly, transposed } from './gemm.js';

/** A weight [out, in] in the form in which the kernels multiply by its transpose. */
export const panels = new local.Derived((weight) => transposed(weight).packed());

function drawWeight(draw: Draw): Sample {
  const shape = { minDims: mostly(draw, 2, 0), maxDims: 2 };
  return { inputs: [draw.tensor({ shape, dtype: mostly(draw, 'float', 'all') })] };
}

/** Not a view op, whose kernel the dispatcher skips once it knows the geometry. */
export const keepPanels = defineOp({
  name: 'keepPanels',
  summary: 'Has each rank keep the panels of its shard. The result is empty.',
  hidden: true,
  inputs: ['weight'],
  strided: true,

  infer_layout([weight]) {
    if (weight.ndim !== 2) throw new ShardwiseError('SHAPE', `weight has shape ${show(weight.shape)}. Pass a matrix.`);
    if (!isFloat(weight.dtype)) throw new ShardwiseError('DTYPE', `weight is ${weight.dtype}. Pass a float tensor.`);
    return [{ inputs: [weight], outputs: [{ mesh: weight.mesh, dtype: 'bool', dims: [wholeDim(0)] }] }];
  },

  kernel([weight], _attrs, site) {
    if (weight.size > 0) panels.keep(weight);
    return site.empty();
  },

  samples: drawWeight,
});

export const prepack = defineComposite({
  name: 'prepack',
  summary:
    'Packs a matrix once for all later calls of `transition`, and returns the matrix itself. After a write, the next call packs it again.',
  inputs: ['weight'],

  compose([weight], _attrs, call) {
    call('keepPanels', [weight]);
    return weight;
  },

  samples: drawWeight,
});
