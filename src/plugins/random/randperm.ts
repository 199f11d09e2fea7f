import {
  attr,
  defineOp,
  factoryRule,
  ShardwiseError,
  type DType,
  type LocalArray,
  type RandomState,
} from '../../kit.js';

/** The greatest n for which a dtype holds each of 0 to n - 1 exactly. */
const LONGEST: Partial<Record<DType, number>> = {
  bool: 2,
  uint8: 2 ** 8,
  int8: 2 ** 7,
  int16: 2 ** 15,
  int32: 2 ** 31,
  float16: 2 ** 11 + 1,
  bfloat16: 2 ** 8 + 1,
  float32: 2 ** 24 + 1,
};

/** Fills `out` with the elements, from index `first` on, of the permutation of `n` that is drawn at a stream's place. */
export function fillWithPermutation(out: LocalArray, n: number, first: number, place: RandomState): LocalArray {
  out.device.launch('randperm', [out], [n, first, place.seed, place.offset]);
  return out;
}

export const randperm = defineOp({
  name: 'randperm',
  summary: 'A random permutation of 0 to `n` - 1. Each rank computes only its own part.',
  inputs: [],
  attrs: { n: attr.length, dtype: attr.dtype.default('int64') },
  signatures: ['n'],

  infer_layout(inputs, { n, dtype, layout }) {
    if (n > (LONGEST[dtype] ?? Infinity)) {
      throw new ShardwiseError(
        'DTYPE',
        `n is ${n}, but ${dtype} holds a permutation of at most ${LONGEST[dtype]}. Use int64.`,
      );
    }
    return factoryRule(inputs, [n], dtype, layout);
  },

  draws: (_plan, { n }) => n,

  kernel: (_inputs, { n }, site) => fillWithPermutation(site.empty(), n, site.outputs[0].offset[0], site.random),

  samples: (draw) => ({
    inputs: [],
    attrs: draw.int(0, 19) < 19 ? { n: draw.int(0, 20), dtype: draw.dtype('number') } : { n: draw.int(4090, 4200) },
  }),
});
