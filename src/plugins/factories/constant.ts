/** Tensors with one value everywhere. */
import {
  attr,
  defineOp,
  factoryRule,
  local,
  resultDType,
  type DistributedOp,
  type Draw,
  type DType,
} from '../../kit.js';
import { requireLone } from '../elementwise/dtypes.js';
import { inRange } from '../elementwise/guards.js';
import { drawLone } from '../elementwise/samples.js';

type Constant = DistributedOp<{ readonly shape: number[]; readonly dtype: DType }, readonly []>;

const drawDType = (draw: Draw): DType | undefined => (draw.bool() ? draw.dtype() : undefined);

function constant(name: string, summary: string, value: number): Constant {
  return defineOp({
    name,
    summary,
    inputs: [],
    attrs: { shape: attr.shape, dtype: attr.dtype.default('float32') },
    signatures: ['...shape'],
    infer_layout: (inputs, { shape, dtype, layout }) => factoryRule(inputs, shape, dtype, layout),
    kernel: (_inputs, _attrs, site) => site.empty().assign(local.scalar(site.device, value, 'float64')),
    samples: (draw) => ({ inputs: [], attrs: { shape: draw.shape(), dtype: drawDType(draw) } }),
  });
}

export const zeros = constant('zeros', 'A tensor of zeros.', 0);
export const ones = constant('ones', 'A tensor of ones.', 1);
// Memory as it comes would differ between replicas, and between meshes.
export const empty = constant('empty', 'A tensor to be overwritten. It holds zeros, so that replicas agree.', 0);

export const full = defineOp({
  name: 'full',
  summary: 'A tensor with `fillValue` everywhere. Without `dtype`, a whole number gives int64 and a fraction float32.',
  inputs: ['fillValue'],
  attrs: { shape: attr.shape, dtype: attr.dtype.optional() },
  signatures: ['shape, fillValue'],
  infer_layout(inputs, { shape, dtype = resultDType(inputs), layout }) {
    requireLone('fillValue', inputs[0]);
    return factoryRule(inputs, shape, dtype, layout);
  },
  checks: (inputs, { dtype = resultDType(inputs) }) => (inRange.applies(inputs[0], dtype, inputs) ? [0] : []),
  check: ([value], _attrs, site) => inRange.fault('fillValue', value, site.outputs[0].dtype, site, 0),
  kernel: ([value], _attrs, site) => site.empty().assign(value),
  saves: [],
  vjp: (grad) => [grad],
  samples: (draw) => ({
    inputs: [drawLone(draw, draw.dtype())],
    attrs: { shape: draw.shape(), dtype: drawDType(draw) },
  }),
});
