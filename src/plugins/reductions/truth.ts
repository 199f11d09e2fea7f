/** Reductions that ask only whether each element is zero. Over a sharded dim they stay pending. */
import { defineOp, elementwiseRule, local, reductionRule, type AnyOp } from '../../kit.js';
import { REDUCING, reductionSample, type Reducing } from './reducing.js';

/** For `any` and `all` alone, PyTorch takes an empty list as no dim rather than every dim. */
function reducesNothing({ dim }: Reducing): boolean {
  return Array.isArray(dim) && dim.length === 0;
}

function quantifier(name: 'any' | 'all', op: 'max' | 'min', summary: string): AnyOp {
  return defineOp({
    name,
    summary,
    inputs: ['input'],
    attrs: REDUCING,
    strided: true,

    infer_layout([input], attrs) {
      const dtype = input.dtype === 'uint8' ? 'uint8' : 'bool';
      return reducesNothing(attrs)
        ? elementwiseRule([input], { dtype })
        : reductionRule(input, { ...attrs, reduce: op, dtype });
    },

    kernel([input], attrs, { outputs: [{ dtype }] }) {
      const truths = input.to('bool');
      return reducesNothing(attrs) ? truths.clone(dtype) : local[op](truths, attrs).to(dtype);
    },

    samples: (draw) => reductionSample(draw, draw.tensor(draw.bool() ? {} : { min: 0, max: 1 })),
  });
}

export const any = quantifier('any', 'max', 'Whether any element is not zero, over some dims or over all.');
export const all = quantifier('all', 'min', 'Whether no element is zero, over some dims or over all.');

export const countNonzero = defineOp({
  name: 'countNonzero',
  summary: 'How many elements are not zero, over some dims or over all.',
  inputs: ['input'],
  attrs: { dim: REDUCING.dim },
  strided: true,
  infer_layout: ([input], attrs) => reductionRule(input, { ...attrs, reduce: 'sum', dtype: 'int64' }),
  kernel: ([input], attrs) => local.sum(input.to('bool'), attrs),
  samples: (draw) => reductionSample(draw, draw.tensor(), { keepdim: undefined }),
});
