import * as z from 'zod';
import { attr, defineOp, promote, reductionRule, ShardwiseError } from '../../kit.js';
import { floatDType, mostlyFloats, REDUCING, reductionSample, requireElements, type Reducing } from './reducing.js';
import { byDim, overRows, rescale } from './rows.js';
import { aligned } from './spread.js';

const order = z
  .union([z.number(), z.literal([Infinity, -Infinity, 'fro'])], { error: "Pass a number, an infinity or 'fro'" })
  .meta({ type: "number | 'fro'" })
  .transform((p) => (p === 'fro' ? 2 : p))
  .default(2);

export const norm = defineOp({
  name: 'norm',
  summary: 'The vector `p`-norm over some dims, or over all. `p` may be 0, negative or infinite.',
  inputs: ['input'],
  attrs: { p: order, ...REDUCING, dtype: attr.dtype.optional() },
  signatures: ['input, p, dim, keepdim'],
  tolerance: { epsilons: 64 },

  infer_layout([input], attrs) {
    const [own, dtype] = [floatDType(input), floatDType(input, attrs.dtype)];
    if (promote(own, dtype) !== dtype)
      throw new ShardwiseError('DTYPE', `dtype is ${dtype}, which cannot hold input's ${own}. Pass a wider one.`);
    if (attrs.p < 0 || attrs.p === Infinity) requireElements(input, attrs);
    return reductionRule(input, { ...attrs, reduce: 'expansion', dtype });
  },

  ...overRows(byDim, function* (rows, [input], { p }: Reducing & { p: number }) {
    if (Number.isFinite(p))
      return rescale(yield* rows.total('sumPowers', [input], p), { exponent: p === 0 ? 1 : 1 / p }, rows.dtype);
    return (yield* rows.extreme(p > 0 ? 'max' : 'min', rows.site.call('abs', [input]))).to(rows.dtype);
  }),

  vjp(grad, [input], attrs, { output, call }) {
    const { p, dim } = attrs;
    if (p === 0) return [];
    const each = aligned(grad, input, attrs);
    if (p === 1) return [each.mul(input.sign())];
    const length = aligned(output, input, attrs);
    if (!Number.isFinite(p)) {
      const ties = input.abs().eq(length).logicalOr(input.ne(input));
      return [each.div(ties.sum(dim, true)).mul(ties).mul(input.sign())];
    }
    const isNull = length.eq(0);
    const divisor = call('where', [isNull, 1, length]);
    if (p === 2) return [call('where', [isNull, 0, each]).mul(input.div(divisor))];
    // The powers of zero are kept out of the arithmetic, or their derivatives would be NaN.
    const isFlat = input.eq(0).logicalOr(isNull);
    const share = call('where', [isFlat, 1, input.abs().div(divisor)]).pow(p - 1);
    return [each.mul(call('where', [isFlat, 0, share.mul(input.sign())]))];
  },

  samples: (draw) =>
    reductionSample(draw, draw.tensor({ dtype: mostlyFloats(draw) }), {
      p: draw.pick([2, 1, 0, 3, 0.5, 1.5, -1, -2, Infinity, -Infinity, 'fro']),
      dtype: draw.pick([undefined, undefined, 'float64', 'float32']),
    }),
});
