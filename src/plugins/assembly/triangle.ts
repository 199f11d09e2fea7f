/** `tril` and `triu`. A rank knows where its block lies, so no data moves. */
import { attr, defineOp, ShardwiseError, show, type DistributedOp } from '../../kit.js';

type Triangle = DistributedOp<{ readonly diagonal: number }, readonly ['input']>;

function triangle(name: 'tril' | 'triu', summary: string, inPlace: boolean): Triangle {
  return defineOp({
    name: inPlace ? `${name}_` : name,
    summary,
    inputs: ['input'],
    attrs: { diagonal: attr.int.default(0) },
    inPlace,
    strided: true,
    linear: () => [[0]],
    roundsNothing: true,

    infer_layout([input]) {
      if (input.ndim >= 2) return [{ inputs: [input], outputs: [input] }];
      throw new ShardwiseError('SHAPE', `input has shape ${show(input.shape)}. Pass a matrix, or a batch of them.`);
    },

    kernel([shard], { diagonal }, site) {
      const out = inPlace ? shard : site.empty();
      const { offset } = site.inputs[0];
      const own = diagonal + offset[out.ndim - 2] - offset[out.ndim - 1];
      site.device.launch('keepTriangle', [out, shard], [own, Number(name === 'triu')]);
      return out;
    },

    saves: [],
    vjp: (grad, _inputs, { diagonal }, { call }) => [call(name, [grad], { diagonal })],

    samples: (draw) => ({
      inputs: [draw.tensor({ shape: { minDims: draw.int(0, 9) === 9 ? 1 : 2 } })],
      attrs: { diagonal: draw.int(-4, 4) },
    }),
  });
}

export const tril = triangle('tril', 'A copy with zeros above a diagonal of the last two dims.', false);
export const triu = triangle('triu', 'A copy with zeros below a diagonal of the last two dims.', false);
export const tril_ = triangle('tril', '`tril`, in place.', true);
export const triu_ = triangle('triu', '`triu`, in place.', true);
