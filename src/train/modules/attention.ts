import { arg, checkArguments, expectArgument, optionsOf, parseOptions } from '../../core/arguments.js';
import type { Tensor } from '../../core/tensor.js';
import { ShardwiseError, show, within } from '../../errors.js';
import type { Runtime } from '../../runtime/runtime.js';
import { Linear, LINEAR_OPTIONS, PackedLinear, type LinearOptions } from './linear.js';
import { Module } from './module.js';

export interface SelfAttentionOptions extends LinearOptions {
  /** Lets a position see only itself and earlier ones. */
  readonly isCausal?: boolean | undefined;
  /** The probability of dropping an attention weight in training. */
  readonly dropout?: number | undefined;
  /** Has one child `qkv` in place of `q`, `k` and `v`. */
  readonly fused?: boolean | undefined;
}

const OPTIONS = optionsOf({
  isCausal: arg.flag.default(false),
  dropout: arg.probability.default(0),
  fused: arg.flag.default(false),
  ...LINEAR_OPTIONS.shape,
});

/** Attention of a sequence to itself, with several heads. */
export class SelfAttention extends Module {
  readonly q?: Linear;
  readonly k?: Linear;
  readonly v?: Linear;
  readonly qkv?: PackedLinear;
  readonly out: Linear;
  readonly #heads: readonly number[];
  readonly #isCausal: boolean;
  readonly #dropout: number;

  constructor(sw: Runtime, embedDim: number, numHeads: number, options: SelfAttentionOptions = {}) {
    super(sw);
    const { isCausal, dropout, fused, ...affine } = within('SelfAttention', () => {
      checkArguments({ embedDim, numHeads }, arg.size);
      expectArgument('numHeads', numHeads, embedDim % numHeads === 0, `Pass a divisor of embedDim, ${embedDim}`);
      return parseOptions(options, OPTIONS);
    });
    const projection = (): Linear => new Linear(sw, embedDim, embedDim, affine);
    if (fused) this.qkv = new PackedLinear(sw, embedDim, embedDim, 3, affine);
    else [this.q, this.k, this.v] = [projection(), projection(), projection()];
    this.out = projection();
    this.#heads = [numHeads, embedDim / numHeads];
    this.#isCausal = isCausal;
    this.#dropout = dropout;
  }

  /** `input` is `[..., length, embedDim]`. `attnMask` broadcasts to `[..., numHeads, length, length]`. */
  forward(input: Tensor, attnMask?: Tensor | null): Tensor {
    if (input?.ndim < 2) {
      const advice = `input has shape ${show(input.shape)}. Pass [..., length, embedDim].`;
      throw new ShardwiseError('SHAPE', advice, { op: 'SelfAttention' });
    }
    const parts = this.qkv?.forward(input) ?? [this.q!, this.k!, this.v!].map((linear) => linear.forward(input));
    const [query, key, value] = parts.map((part) => part.unflatten(-1, this.#heads).transpose(-3, -2));
    const options = { dropoutP: this.training ? this.#dropout : 0, isCausal: this.#isCausal };
    const mixed = this.sw.scaledDotProductAttention(query, key, value, attnMask ?? null, options);
    return this.out.forward(mixed.transpose(-3, -2).flatten(-2));
  }
}
