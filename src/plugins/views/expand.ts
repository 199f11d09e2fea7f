import {
  attr,
  checkShape,
  defineComposite,
  defineOp,
  expanded,
  ShardwiseError,
  show,
  wholeDim,
  type Shape,
} from '../../kit.js';

function expandedShape(own: Shape, shape: Shape): Shape {
  const added = shape.length - own.length;
  const refuse = (advice: string): never => {
    throw new ShardwiseError(
      'SHAPE',
      `input has shape ${show(own)}, which cannot expand to ${show(shape)}. ${advice}.`,
    );
  };
  if (added < 0) refuse('Give a length for each of its dims');
  const lengths = shape.map((length, d) => (length === -1 && d >= added ? own[d - added] : length + 0));
  if (lengths.some((length) => length < 0)) refuse('Use -1 only to keep the length of a dim that it has');
  if (own.some((length, d) => length !== 1 && length !== lengths[d + added])) refuse('Change only lengths of 1');
  return checkShape(lengths);
}

export const expand = defineOp({
  name: 'expand',
  summary: 'A view that repeats dims of length 1, and adds leading dims, to give `shape`. A length of -1 is kept.',
  inputs: ['input'],
  attrs: { shape: attr.ints },
  signatures: ['input, ...shape'],

  infer_layout([input], { shape }) {
    const added = shape.length - input.ndim;
    const dims = expandedShape(input.shape, shape).map((length, d) => {
      if (d < added) return wholeDim(length);
      const dim = input.dims[d - added];
      // The rank that holds the one index of a sharded dim holds all its repeats.
      return input.shape[d - added] === 1 ? { axes: dim.axes, cuts: dim.cuts.map((cut) => cut * length) } : dim;
    });
    return [{ inputs: [input], outputs: [input.with({ dims })] }];
  },

  kernel: ([shard], _attrs, { outputs }) => shard.view(expanded(shard, outputs[0].shape)),
  view: (input, _attrs, outputs) => [expanded(input, outputs[0].shape)],

  saves: [],
  vjp: (grad) => [grad],

  samples(draw) {
    const shape = draw.shape({ maxDims: 4, maxLength: 5 });
    const input = draw.tensor({ shape: draw.broadcastable(shape) });
    return { inputs: [input], attrs: { shape: shape.map((length) => (draw.int(0, 7) === 7 ? -1 : length)) } };
  },
});

export const broadcastTo = defineOp({ ...expand, name: 'broadcastTo', summary: 'Another name for `expand`.' });

export const expandAs = defineComposite({
  name: 'expandAs',
  summary: '`expand` to the shape of `other`.',
  inputs: ['input', 'other'],
  compose: ([input, other], _attrs, call) => call('expand', [input], { shape: other.shape }),
  samples(draw) {
    const other = draw.tensor();
    return { inputs: [draw.tensor({ shape: draw.broadcastable(other.shape) }), other] };
  },
});
