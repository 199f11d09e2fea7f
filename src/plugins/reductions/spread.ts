/** The way back from a reduction's result to its input's shape, which gradients take. */
import {
  attr,
  defineOp,
  planFactors,
  range,
  sameItems,
  ShardwiseError,
  show,
  Spec,
  wrapDims,
  type Call,
  type Layout,
  type Tensor,
} from '../../kit.js';
import { collapsed, type Reducing } from './reducing.js';

/** A reduction's result, or its gradient, in the shape that broadcasts to the reduction's input. */
export function aligned(result: Tensor, input: Tensor, { dim }: Reducing): Tensor {
  return result.ndim === input.ndim ? result : result.reshape(collapsed(input.shape, wrapDims(dim, input.ndim)));
}

/** The layout in which to make the gradient of `input` from `grad`, so that a rank makes only its own block. */
export function gradientLayout({ spec }: Tensor, { spec: { mesh } }: Tensor): Layout | undefined {
  const fits = !spec.mesh.isStandalone && (mesh.isStandalone || mesh.key === spec.mesh.key);
  return fits ? spec.resolved().layout : undefined;
}

/** Repeats a reduction's gradient along the reduced dims. */
export function spreadOver(grad: Tensor, input: Tensor, { dim }: Reducing, call: Call): Tensor {
  return call('spread', [grad], { shape: input.shape, dim, layout: gradientLayout(input, grad) });
}

/** The transpose of `sum`. Unlike `expand`, it can shard the dims that it adds. */
export const spread = defineOp({
  name: 'spread',
  hidden: true,
  inputs: ['input'],
  attrs: { shape: attr.shape, dim: attr.dims.nullish() },
  strided: true,

  infer_layout([input], { shape, dim, layout }) {
    const dims = wrapDims(dim, shape.length);
    const all = range(shape.length);
    const factors = input.ndim === shape.length ? all : all.filter((d) => !dims.includes(d));
    const own = factors.map((d) => (dims.includes(d) ? 1 : shape[d]));
    if (!sameItems(input.shape, own)) {
      throw new ShardwiseError('SHAPE', `input has shape ${show(input.shape)}. Give it the shape ${show(own)}.`);
    }
    const target = Spec.of(shape, input.dtype, layout?.mesh.key === input.mesh.key ? layout : input.mesh.layout());
    return planFactors([target, input], {
      inputs: [all, factors.map((d) => (dims.includes(d) ? null : d))],
      outputs: [{ dims: all, dtype: input.dtype }],
      keep: layout && 0,
    }).map(({ inputs, outputs }) => ({ inputs: [inputs[1]], outputs }));
  },

  kernel([input], { dim }, site) {
    const out = site.empty();
    return out.assign(input.reshape(collapsed(out.shape, wrapDims(dim, out.ndim))));
  },

  saves: [],
  vjp: (grad, [input], { dim }) => [grad.sum(dim, input.ndim === grad.ndim)],

  samples(draw) {
    const shape = draw.shape();
    const dim = range(shape.length).filter((d) => d === 0 || draw.bool());
    const own = draw.bool() ? collapsed(shape, dim) : shape.filter((_, d) => !dim.includes(d));
    return { inputs: [draw.tensor({ shape: own })], attrs: { shape, dim } };
  },
});
