import { attr, defineOp, factoryRule, isFloat, ShardwiseError } from '../../kit.js';
import { overflows } from '../elementwise/guards.js';

export const linspace = defineOp({
  name: 'linspace',
  summary:
    '`steps` evenly spaced numbers from `start` to `end`, both included. An integer dtype drops their fractions.',
  inputs: [],
  attrs: {
    start: attr.number,
    end: attr.number,
    steps: attr.length,
    dtype: attr.dtype.exclude(['bool'], { error: 'Use an integer or float dtype' }).default('float32'),
  },
  signatures: ['start, end, steps'],

  infer_layout(inputs, { start, end, steps, dtype, layout }) {
    if (!overflows(start, dtype) && !overflows(end, dtype)) return factoryRule(inputs, [steps], dtype, layout);
    throw new ShardwiseError(
      'DTYPE',
      `start is ${start} and end is ${end}, which ${dtype} cannot both hold. Pass a wider dtype.`,
    );
  },

  kernel(_inputs, { start, end, steps, dtype }, site) {
    const out = site.empty();
    const [from, to] = isFloat(dtype) ? [start, end] : [Math.trunc(start), Math.trunc(end)];
    site.device.launch('linspace', [out], [from, to, steps, site.outputs[0].offset[0]]);
    return out;
  },

  samples: (draw) => ({
    inputs: [],
    attrs: {
      start: draw.int(-20, 20) / 4,
      end: draw.int(-60, 60) / 4,
      steps: draw.int(0, 12),
      dtype: draw.dtype('number'),
    },
  }),
});
