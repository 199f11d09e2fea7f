import { attr } from '../../core/attr.js';
import { defineOp } from '../../core/op.js';
import { reductionRule } from '../../core/rules/stock.js';
import * as local from '../../local/index.js';
import { castFirst, countOf, floatDType, mostlyFloats, REDUCING, reductionSample, totalDType } from './reducing.js';
import { rescale } from './rows.js';
import { spreadOver } from './spread.js';

export const sum = defineOp({
  name: 'sum',
  summary: 'The sum over some dims, or over all. Over a sharded dim it stays pending until it is needed.',
  inputs: ['input'],
  attrs: { ...REDUCING, dtype: attr.dtype.optional() },
  signatures: ['input, dim, keepdim'],
  strided: true,
  linear: () => [[0]],
  tolerance: { epsilons: 64 },

  infer_layout: ([input], attrs) =>
    reductionRule(input, { ...attrs, reduce: 'sum', dtype: totalDType(input, attrs.dtype) }),

  kernel: ([input], { dim, keepdim, dtype }, site) =>
    local.sum(castFirst(input, dtype, site), { dim, keepdim, dtype: site.outputs[0].dtype }),

  saves: [],
  vjp: (grad, [input], attrs, { call }) => [spreadOver(grad, input, attrs, call)],

  samples: (draw) => reductionSample(draw, draw.tensor(), { dtype: draw.bool() ? draw.dtype() : undefined }),
});

export const mean = defineOp({
  ...sum,
  name: 'mean',
  summary: 'The mean over some dims, or over all. Over a sharded dim it stays pending until it is needed.',

  infer_layout: ([input], attrs) =>
    reductionRule(input, { ...attrs, reduce: 'sum', dtype: floatDType(input, attrs.dtype) }),

  kernel([input], attrs, site) {
    const { dim, keepdim, dtype } = attrs;
    const totals = local.sum(castFirst(input, dtype, site), { dim, keepdim, dtype: 'float64' });
    return rescale(totals, { divisor: countOf(site.inputs[0].globalShape, attrs) }, site.outputs[0].dtype);
  },

  // Dividing by a count of 0 would change no element here, but would make a second derivative NaN.
  vjp: (grad, [input], attrs, { call }) => [spreadOver(grad.div(countOf(input.shape, attrs) || 1), input, attrs, call)],

  samples(draw) {
    const dtype = draw.bool() ? draw.dtype(mostlyFloats(draw)) : undefined;
    return reductionSample(draw, draw.tensor({ dtype: dtype ? 'all' : mostlyFloats(draw) }), { dtype });
  },
});
