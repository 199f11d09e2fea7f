/** A tiny transformer with every kind of layer that a style applies to, and its plans. */
import type { DType, Runtime, Tensor } from '../../src/index.js';
import {
  columnParallel,
  Dropout,
  Embedding,
  LayerNorm,
  Linear,
  Module,
  PackedLinear,
  RMSNorm,
  rowParallel,
  SelfAttention,
  sequenceParallel,
  Sequential,
  vocabParallel,
} from '../../src/train/index.js';

export const [VOCAB, WIDTH, HEADS, HIDDEN] = [11, 12, 6, 10];

class Block extends Module {
  norm1;
  attention;
  norm2;
  gateUp;
  down;
  drop;

  constructor(sw: Runtime, fused: boolean, dtype: DType) {
    super(sw);
    this.norm1 = new LayerNorm(sw, WIDTH, { dtype });
    this.attention = new SelfAttention(sw, WIDTH, HEADS, { isCausal: true, fused, dtype });
    this.norm2 = new RMSNorm(sw, WIDTH, { dtype });
    this.gateUp = new PackedLinear(sw, WIDTH, HIDDEN, 2, { dtype });
    this.down = new Linear(sw, HIDDEN, WIDTH, { dtype });
    this.drop = new Dropout(sw, 0.1);
  }

  forward(input: Tensor) {
    const x = input.add(this.drop.forward(this.attention.forward(this.norm1.forward(input))));
    const [gate, up] = this.gateUp.forward(this.norm2.forward(x));
    return x.add(this.down.forward(gate.silu().mul(up)));
  }
}

/** Its first block has separate projections and its second fused ones. The head is tied to the embedding. */
export class Transformer extends Module {
  tokens;
  blocks;
  norm;
  head;

  constructor(sw: Runtime, dtype: DType = 'float64') {
    super(sw);
    this.tokens = new Embedding(sw, VOCAB, WIDTH, { dtype });
    this.blocks = new Sequential(sw, new Block(sw, false, dtype), new Block(sw, true, dtype));
    this.norm = new LayerNorm(sw, WIDTH, { dtype });
    this.head = new Linear(sw, WIDTH, VOCAB, { bias: false, dtype });
    this.head.weight = this.tokens.weight;
  }

  forward(ids: Tensor) {
    return this.head.forward(this.norm.forward(this.blocks.forward(this.tokens.forward(ids))));
  }
}

export const tensorPlan = (axis: string, sum = {}) => ({
  'blocks.*.{attention.q*,attention.k,attention.v,gateUp}': columnParallel(axis),
  'blocks.*.{attention.out,down}': rowParallel(axis, sum),
});

export const vocabPlan = (axis: string, sum = {}) => ({
  ...tensorPlan(axis, sum),
  tokens: vocabParallel(axis, sum),
  head: columnParallel(axis),
});

export const sequencePlan = (axis: string) => ({
  ...vocabPlan(axis, { sequenceDim: 1 }),
  '**.norm*': sequenceParallel(axis),
});
