import { attr } from '../../core/attr.js';
import { defineOp } from '../../core/op.js';
import { reductionRule } from '../../core/rules/stock.js';
import { isFloat } from '../../dtype.js';
import * as local from '../../local/index.js';
import { spreadOver } from './spread.js';

export const sum = defineOp({
  name: 'sum',
  summary: 'The sum over some dims, or over all. Over a sharded dim it stays pending until it is needed.',
  inputs: ['input'],
  attrs: { dim: attr.dims.nullish(), keepdim: attr.bool.default(false), dtype: attr.dtype.optional() },
  signatures: ['input, dim, keepdim'],
  strided: true,
  linear: () => [[0]],
  tolerance: { epsilons: 64 },

  infer_layout: ([input], attrs) =>
    reductionRule(input, {
      ...attrs,
      reduce: 'sum',
      dtype: attrs.dtype ?? (isFloat(input.dtype) ? input.dtype : 'int64'),
    }),

  kernel([input], { dim, keepdim, dtype }, site) {
    const casts = dtype !== undefined && dtype !== site.plan.inputs[0].dtype;
    return local.sum(casts ? input.to(dtype) : input, { dim, keepdim, dtype: site.outputs[0].dtype });
  },

  saves: [],
  vjp: (grad, [input], attrs, { call }) => [spreadOver(grad, input, attrs, call)],

  samples(draw) {
    const input = draw.tensor();
    const dim = draw.bool() ? draw.dim(input.shape.length) : [...input.shape.keys()].filter(() => draw.bool());
    return { inputs: [input], attrs: { dim, keepdim: draw.bool(), dtype: draw.bool() ? draw.dtype() : undefined } };
  },
});
