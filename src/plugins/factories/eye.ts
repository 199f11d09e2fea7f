import { attr, defineOp, factoryRule, local } from '../../kit.js';

export const eye = defineOp({
  name: 'eye',
  summary: 'A matrix of `n` rows and `m` columns, by default square, with ones on its diagonal and zeros elsewhere.',
  inputs: [],
  attrs: { n: attr.length, m: attr.length.optional(), dtype: attr.dtype.default('float32') },
  signatures: ['n, m'],

  infer_layout: (inputs, { n, m = n, dtype, layout }) => factoryRule(inputs, [n, m], dtype, layout),

  kernel(_inputs, { dtype }, site) {
    const out = site.empty().assign(local.scalar(site.device, 0, dtype));
    const [[rows, columns], [top, left]] = [out.shape, site.outputs[0].offset];
    const first = Math.max(top, left);
    const length = Math.min(top + rows, left + columns) - first;
    if (length > 0) {
      const diagonal = { shape: [length], strides: [columns + 1], offset: (first - top) * columns + first - left };
      out.view(diagonal).assign(local.scalar(site.device, 1, dtype));
    }
    return out;
  },

  samples: (draw) => ({
    inputs: [],
    attrs: { n: draw.int(0, 7), m: draw.bool() ? draw.int(0, 7) : undefined, dtype: draw.dtype() },
  }),
});
