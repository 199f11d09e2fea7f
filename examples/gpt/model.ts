/** A GPT, written as for one device. How it is sharded is decided elsewhere. */
import type { Runtime, Tensor } from 'shardwise';
import { Dropout, Embedding, LayerNorm, Linear, Module, parameter, SelfAttention, Sequential } from 'shardwise/train';

export interface GptConfig {
  readonly vocab: number;
  readonly layers: number;
  readonly width: number;
  readonly heads: number;
  /** The longest sequence. */
  readonly sequence: number;
  readonly dropout: number;
}

export const DEFAULT_CONFIG: GptConfig = { vocab: 256, layers: 4, width: 128, heads: 4, sequence: 128, dropout: 0 };

/** The sum of a token's row and its position's. */
class Input extends Module {
  readonly tokens: Embedding;
  readonly positions: Tensor;
  readonly drop: Dropout;

  constructor(sw: Runtime, { vocab, width, sequence, dropout }: GptConfig) {
    super(sw);
    this.tokens = new Embedding(sw, vocab, width);
    this.positions = parameter(sw, [sequence, width]);
    this.drop = new Dropout(sw, dropout);
  }

  forward(ids: Tensor): Tensor {
    return this.drop.forward(this.tokens.forward(ids).add(this.positions.narrow(0, 0, ids.shape[1])));
  }
}

class Block extends Module {
  readonly norm1: LayerNorm;
  readonly attention: SelfAttention;
  readonly norm2: LayerNorm;
  readonly up: Linear;
  readonly down: Linear;
  readonly drop: Dropout;

  constructor(sw: Runtime, { width, heads, dropout }: GptConfig) {
    super(sw);
    this.norm1 = new LayerNorm(sw, width);
    this.attention = new SelfAttention(sw, width, heads, { isCausal: true });
    this.norm2 = new LayerNorm(sw, width);
    this.up = new Linear(sw, width, 4 * width);
    this.down = new Linear(sw, 4 * width, width);
    this.drop = new Dropout(sw, dropout);
  }

  forward(input: Tensor): Tensor {
    const x = input.add(this.drop.forward(this.attention.forward(this.norm1.forward(input))));
    return x.add(this.drop.forward(this.down.forward(this.up.forward(this.norm2.forward(x)).gelu())));
  }
}

export class Gpt extends Module {
  readonly config: GptConfig;
  readonly embed: Input;
  readonly blocks: Sequential;
  readonly norm: LayerNorm;
  readonly head: Linear;

  constructor(sw: Runtime, options: Partial<GptConfig> = {}) {
    super(sw);
    const config = (this.config = { ...DEFAULT_CONFIG, ...options });
    this.embed = new Input(sw, config);
    this.blocks = new Sequential(sw, ...Array.from({ length: config.layers }, () => new Block(sw, config)));
    this.norm = new LayerNorm(sw, config.width);
    this.head = new Linear(sw, config.width, config.vocab);
  }

  /** From ids of shape `[batch, length]` to the logits of each next token, `[batch, length, vocab]`. */
  forward(ids: Tensor): Tensor {
    return this.head.forward(this.norm.forward(this.blocks.forward(this.embed.forward(ids))));
  }
}
