import {
  defineComposite,
  defineOp,
  factorRule,
  range,
  sameItems,
  ShardwiseError,
  show,
  type LocalArray,
  type Program,
  type Tensor,
} from '../../kit.js';
import { asMatrix, checkFactorDTypes, drawFactor, gemm, mostly, PRODUCT_TOLERANCE, transposed } from './gemm.js';
import { inRuns, relayedGemm, summedAcross } from './relayed.js';

export const outer = defineComposite({
  name: 'outer',
  summary: 'The matrix of all products of an element of `input` and one of `vec2`.',
  inputs: ['input', 'vec2'],

  compose([input, vec2], { layout }, call) {
    if (input.ndim !== 1 || vec2.ndim !== 1) {
      throw new ShardwiseError(
        'SHAPE',
        `input has shape ${show(input.shape)} and vec2 has shape ${show(vec2.shape)}. Pass two 1-d tensors.`,
      );
    }
    return call('mul', [input.unsqueeze(1), vec2], { layout });
  },

  samples: (draw) => ({
    inputs: [draw.tensor({ shape: [draw.int(0, 6)] }), draw.tensor({ shape: mostly(draw, [draw.int(0, 6)], [2, 2]) })],
  }),
});

/** The gradient of a weight. Each rank flattens its own block, where a global reshape could have to move data. */
export const sumOfOuters = defineOp({
  name: 'sumOfOuters',
  summary: 'The sum, over all leading dims, of the outer products of the last dims.',
  hidden: true,
  inputs: ['left', 'right'],
  strided: true,
  narrows: ['left', 'right'],
  tolerance: PRODUCT_TOLERANCE,

  infer_layout([left, right], { layout }) {
    checkFactorDTypes(['left', 'right'], [left, right]);
    if (!sameItems(left.shape.slice(0, -1), right.shape.slice(0, -1))) {
      throw new ShardwiseError(
        'SHAPE',
        `left has shape ${show(left.shape)} and right has shape ${show(right.shape)}. Make their leading dims equal.`,
      );
    }
    return factorRule('... m, ... n -> m n', [left, right], { reduce: 'sum', layout });
  },

  kernel: ([left, right], _attrs, site) => gemm(site, transposed(asMatrix(left)), asMatrix(right)),

  exact: {
    get_expand_impl(_kernel, { inputs }) {
      const leading = range(inputs[0].ndim - 1);
      const runs = inputs.map((spec) => inRuns(spec, leading.length));
      const summed = summedAcross(runs[0], leading);
      if (!summed) return undefined;
      return function* (rank, shards): Program<LocalArray> {
        const left = yield* rank.redistribute(shards[0], inputs[0], runs[0]);
        const right = yield* rank.redistribute(shards[1], inputs[1], runs[1]);
        return yield* relayedGemm(rank, summed, [transposed(asMatrix(left)), asMatrix(right)]);
      };
    },
  },

  saves: { left: ['right'], right: ['left'] },
  vjp: (grad, [left, right], _attrs, { call }) => [
    (): Tensor => call('linear', [right, grad]),
    (): Tensor => left.matmul(grad),
  ],

  samples(draw) {
    const [leading, dtype] = [draw.shape({ maxDims: 2, maxLength: 4 }), draw.dtype('float')];
    return { inputs: [0, 1].map(() => drawFactor(draw, [...leading, draw.int(0, 5)], dtype)) };
  },
});
