import { attr, defineComposite, defineOp, elementwiseRule, ShardwiseError } from '../../kit.js';
import { badArgument, requireFloat, requireScalar } from './arguments.js';
import { placeOf } from './place.js';

function problemWith(p: number): string | undefined {
  return p >= 0 && p <= 1 ? undefined : `p is ${p}. Pass a probability from 0 to 1.`;
}

export const dropElements = defineOp({
  name: 'dropElements',
  hidden: true,
  inputs: ['input', 'p'],
  strided: true,
  infer_layout([input, p], { layout }) {
    requireFloat('input', input.dtype);
    requireScalar('p', p);
    return elementwiseRule([input, p], { dtype: input.dtype, layout });
  },
  checks: () => [1],
  check([, p]) {
    const problem = problemWith(Number(p.item()));
    return problem === undefined ? undefined : badArgument(problem);
  },
  draws: ({ outputs }) => outputs[0].size,
  kernel([input, p], _attrs, site) {
    const out = site.empty();
    site.device.launch('dropout', [out, input], [Number(p.item()), ...placeOf(site, site.outputs[0])]);
    return out;
  },
  // No mask is kept: the same place in the stream gives it again.
  vjp: (grad, [, p], _attrs, { call, random }) => [call('dropElements', [grad, p], { ...random })],
  saves: ['p'],
  samples: (draw) => ({ inputs: [draw.tensor({ dtype: 'float' }), draw.pick([0.5, 0.1, 0.9, 0, 1, 2])] }),
});

export const dropout = defineComposite({
  name: 'dropout',
  summary:
    'Zeroes each element with probability `p`, by default 0.5, and divides the rest by 1 - `p`. With `p` 0, or without `training`, it returns `input` itself and draws nothing.',
  inputs: ['input', 'p?'],
  attrs: { training: attr.bool.default(true) },
  random: true,
  compose([input, p], { training, generator, layout }, call) {
    requireScalar('p', p);
    const rate = Number(p?.item() ?? 0.5);
    const problem = problemWith(rate);
    if (problem) throw new ShardwiseError('INVALID_ARGUMENT', problem);
    return training && rate > 0 ? call('dropElements', [input, rate], { generator, layout }) : input;
  },
  samples: (draw) => ({
    inputs: [
      draw.tensor({ dtype: draw.int(0, 9) < 9 ? 'float' : 'all' }),
      draw.pick([null, 0.1, 0.3, 0.75, 0, 1, 0.5, -0.5]),
    ],
    attrs: { training: draw.int(0, 4) < 4 },
  }),
});
