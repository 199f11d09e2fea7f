import { defineComposite, defineOp } from '../../kit.js';

export const clone = defineOp({
  name: 'clone',
  summary: 'A contiguous copy in the same layout, which shares no storage.',
  inputs: ['input'],
  strided: true,
  linear: () => [[0]],
  roundsNothing: true,
  infer_layout: ([input]) => [{ inputs: [input], outputs: [input] }],
  kernel: ([shard], _attrs, site) => site.empty().assign(shard),
  saves: [],
  vjp: (grad) => [grad],
  samples: (draw) => ({ inputs: [draw.tensor()] }),
});

export const contiguous = defineComposite({
  name: 'contiguous',
  summary: 'The tensor itself if it is contiguous, and otherwise a contiguous copy.',
  inputs: ['input'],
  compose: ([input], _attrs, call) => (input.isContiguous() ? input : call('clone', [input])),
  samples: (draw) => ({ inputs: [draw.tensor()] }),
});
