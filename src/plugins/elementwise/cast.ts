/** Changes of dtype. */
import { attr } from '../../core/attr.js';
import { defineComposite, defineOp } from '../../core/op.js';
import { elementwiseRule } from '../../core/rules/stock.js';

// Not linear, since rounding or wrapping the terms of a pending sum is not rounding or wrapping the sum.
export const cast = defineOp({
  name: 'cast',
  hidden: true,
  inputs: ['input'],
  attrs: { dtype: attr.dtype },
  strided: true,
  infer_layout: (inputs, attrs) => elementwiseRule(inputs, attrs),
  kernel: ([input], _attrs, site) => site.empty().assign(input),
  saves: [],
  vjp: (grad) => [grad],
  samples: (draw) => ({ inputs: [draw.tensor()], attrs: { dtype: draw.dtype() } }),
});

export const to = defineComposite({
  name: 'to',
  summary: '`input` in another dtype. If it has that dtype it is returned itself, unless `copy` is set.',
  inputs: ['input'],
  attrs: { dtype: attr.dtype, copy: attr.bool.default(false) },
  signatures: ['input, dtype'],
  compose: ([input], { dtype, copy, layout }, call) =>
    dtype === input.dtype && !copy && !input.spec.scalar ? input : call('cast', [input], { dtype, layout }),
  samples: (draw) => ({ inputs: [draw.tensor()], attrs: { dtype: draw.dtype(), copy: draw.bool() } }),
});

export const typeAs = defineComposite({
  name: 'typeAs',
  summary: '`input` in the dtype of `other`.',
  inputs: ['input', 'other'],
  compose: ([input, { dtype }], { layout }, call) => call('to', [input], { dtype, layout }),
  samples: (draw) => ({ inputs: [draw.tensor(), draw.tensor()] }),
});
