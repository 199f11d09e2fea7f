/** The greatest and least elements. NaN wins, and -0 is less than +0, so that the order of the ranks cannot matter. */
import {
  attr,
  defineComposite,
  defineOp,
  local,
  reductionRule,
  ShardwiseError,
  type AnyOp,
  type DistributedOp,
  type Gradient,
  type Plan,
} from '../../kit.js';
import { REDUCING, reductionSample, requireElements, type Reducing } from './reducing.js';
import { aligned } from './spread.js';

type Extreme = 'max' | 'min';

const WORDS = { max: 'greatest', min: 'least' } as const;

function overDims(op: Extreme): DistributedOp<Reducing, readonly ['input']> {
  return {
    name: `a${op}`,
    summary: `The ${WORDS[op]} element over some dims, or over all. NaN wins, and ties share the gradient.`,
    inputs: ['input'],
    attrs: REDUCING,
    strided: true,

    infer_layout([input], attrs): Plan[] {
      requireElements(input, attrs);
      return reductionRule(input, { ...attrs, reduce: op });
    },

    kernel: ([input], attrs) => local[op](input, attrs),

    vjp(grad, [input], attrs, { output }): Gradient[] {
      const ties = input.eq(aligned(output, input, attrs));
      return [aligned(grad, input, attrs).div(ties.sum(attrs.dim, true)).mul(ties)];
    },

    samples: (draw) => reductionSample(draw, draw.tensor()),
  };
}

/** Unlike `amax`, it passes the gradient of a NaN result to the NaNs. */
function overAll(op: Extreme): AnyOp {
  return defineOp({
    ...overDims(op),
    name: `${op}All`,
    hidden: true,
    attrs: {},
    vjp(grad, [input], _attrs, { output, call }) {
      const ties = input.eq(output).logicalOr(input.ne(input));
      return [call('where', [ties, grad.div(ties.sum()), 0])];
    },
    samples: (draw) => ({ inputs: [draw.tensor()] }),
  });
}

function inAnyForm(op: Extreme): AnyOp {
  return defineComposite({
    name: op,
    summary:
      `The ${WORDS[op]} element; with \`dim\`, the values along it and the first index of each; with \`other\`, ` +
      `the elementwise ${op}imum. NaN wins.`,
    inputs: ['input', 'other?'],
    attrs: { dim: attr.int.optional(), keepdim: attr.bool.default(false) },
    signatures: ['input', 'input, dim!, keepdim -> ValuesAndIndices', 'input, other!'],

    compose([input, other], { dim, keepdim }, call) {
      if (other && dim !== undefined)
        throw new ShardwiseError('INVALID_ARGUMENT', `dim is ${dim}, but other is given too. Pass one of them.`);
      if (dim !== undefined) return call(`${op}Along`, [input], { dim, keepdim });
      if (keepdim)
        throw new ShardwiseError('INVALID_ARGUMENT', `keepdim is true, but there is no dim. Pass one, or use a${op}.`);
      return other ? call(`${op}imum`, [input, other]) : call(`${op}All`, [input]);
    },

    samples(draw) {
      const input = draw.tensor();
      const form = draw.pick(['all', 'along', 'along', 'pair']);
      if (form === 'pair')
        return { inputs: [input, draw.tensor({ shape: draw.broadcastable(input.shape), dtype: input.dtype })] };
      return {
        inputs: [input],
        attrs: form === 'all' ? {} : { dim: draw.dim(input.shape.length), keepdim: draw.bool() },
      };
    },
  });
}

export const amax = overDims('max');
export const amin = overDims('min');
export const maxAll = overAll('max');
export const minAll = overAll('min');
export const max = inAnyForm('max');
export const min = inAnyForm('min');
