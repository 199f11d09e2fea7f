import { attr, defineOp, isFloat, local, reductionRule, wrapDims, type DType, type Expansion } from '../../kit.js';
import { foldAcross } from './across.js';
import {
  castFirst,
  countOf,
  floatDType,
  mostlyFloats,
  REDUCING,
  reductionSample,
  totalDType,
  type Reducing,
} from './reducing.js';
import { axesAlong, rescale, type Expanding } from './rows.js';
import { spreadOver } from './spread.js';

/** Exact mode finishes a sum of floats at once. `divisorOf` is given the number of its terms. */
function inOrder(divisorOf: (count: number) => number): Expanding<Reducing & { dtype?: DType | undefined }> {
  return {
    get_expand_impl(_kernel, { inputs: [spec], outputs: [out] }, attrs): Expansion<readonly ['input']> | undefined {
      const dims = wrapDims(attrs.dim, spec.ndim);
      if (!isFloat(out.dtype) || spec.size === 0 || spec.mesh.sizeOf(axesAlong(spec, dims)) === 1) return undefined;
      const divisor = divisorOf(countOf(spec.shape, attrs));
      return function* (rank, [input]) {
        const operands = [castFirst(input, attrs.dtype, rank)];
        const totals = yield* foldAcross(rank, spec, dims, { kernel: 'sum', operands }, 'sum');
        return rescale(totals, { divisor }, out.dtype).reshape(rank.outputs[0].shape);
      };
    },
  };
}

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

  exact: inOrder(() => 1),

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

  exact: inOrder((count) => count),

  // Dividing by a count of 0 would change no element here, but would make a second derivative NaN.
  vjp: (grad, [input], attrs, { call }) => [spreadOver(grad.div(countOf(input.shape, attrs) || 1), input, attrs, call)],

  samples(draw) {
    const dtype = draw.bool() ? draw.dtype(mostlyFloats(draw)) : undefined;
    return reductionSample(draw, draw.tensor({ dtype: dtype ? 'all' : mostlyFloats(draw) }), { dtype });
  },
});
