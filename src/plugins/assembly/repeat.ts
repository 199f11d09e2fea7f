import { attr, defineComposite, defineOp, range, ShardwiseError, show, type Draw, type Sample } from '../../kit.js';
import { remapping } from './remap.js';

const counts = attr.length.array();

function ones(count: number): number[] {
  return range(count).map(() => 1);
}

function tooFew(repeats: readonly number[], ndim: number): ShardwiseError {
  return new ShardwiseError(
    'SHAPE',
    `repeats is ${show(repeats)}, but input has ${ndim} dims. Give a count for each, or use tile.`,
  );
}

function repeatSamples(name: string, extras: readonly number[]): (draw: Draw) => Sample {
  return (draw) => {
    const input = draw.tensor({ shape: { maxLength: 4 } });
    const repeats = range(input.shape.length + draw.pick(extras)).map(() => draw.pick([1, 2, 1, 3, 2, 0]));
    return { inputs: [input], attrs: { [name]: repeats } };
  };
}

export const repeatDims = defineOp({
  name: 'repeatDims',
  summary: '`repeat` with exactly one count per dim.',
  hidden: true,
  inputs: ['input'],
  attrs: { repeats: counts },
  ...remapping<{ repeats: number[] }>((shape, { repeats }) => {
    if (repeats.length !== shape.length) throw tooFew(repeats, shape.length);
    return shape.map((period, d) => {
      const length = period * repeats[d];
      if (length === period) return undefined;
      return period === 1 ? { length, runs: [{ at: 0, length, from: 0, step: 0 }] } : { length, runs: [], period };
    });
  }),
  vjp: (grad, [{ shape }], { repeats }) => [
    repeats.reduce((rest, count, d) => (count === 1 ? rest : rest.unflatten(d, [count, shape[d]]).sum(d)), grad),
  ],
  samples: repeatSamples('repeats', [0]),
});

export const repeat = defineComposite({
  name: 'repeat',
  summary: 'A copy that holds the tensor `repeats[d]` times along each dim. Extra counts come first, and add dims.',
  inputs: ['input'],
  attrs: { repeats: counts },
  signatures: ['input, ...repeats'],
  compose([input], { repeats, layout }, call) {
    const added = repeats.length - input.ndim;
    if (added < 0) throw tooFew(repeats, input.ndim);
    return call('repeatDims', [added > 0 ? input.expand([...ones(added), ...input.shape]) : input], {
      repeats,
      layout,
    });
  },
  samples: repeatSamples('repeats', [0, 1, 0, 0, 1, -1]),
});

export const tile = defineComposite({
  name: 'tile',
  summary: '`repeat`, where leading dims that have no count appear once.',
  inputs: ['input'],
  attrs: { dims: counts },
  signatures: ['input, ...dims'],
  compose: ([input], { dims, layout }, call) =>
    call('repeat', [input], { repeats: [...ones(input.ndim - dims.length), ...dims], layout }),
  samples: repeatSamples('dims', [0, -1, 1, -2]),
});
