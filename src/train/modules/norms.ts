import * as z from 'zod';
import { arg, optionsOf, parseArgument, parseOptions } from '../../core/arguments.js';
import type { Tensor } from '../../core/tensor.js';
import type { DType } from '../../dtype.js';
import { listed, within } from '../../errors.js';
import type { Runtime } from '../../runtime/runtime.js';
import { constant_ } from './init.js';
import { Module } from './module.js';
import { parameter } from './parameter.js';

export interface RMSNormOptions {
  /** By default 1e-5 for `LayerNorm`, and the dtype's epsilon for `RMSNorm`. */
  readonly eps?: number | undefined;
  /** Whether it has parameters, as it does by default. */
  readonly elementwiseAffine?: boolean | undefined;
  readonly dtype?: DType | undefined;
}

export interface LayerNormOptions extends RMSNormOptions {
  /** By default true. */
  readonly bias?: boolean | undefined;
}

const RMS_OPTIONS = optionsOf({
  eps: arg.amount.optional(),
  elementwiseAffine: arg.flag.default(true),
  dtype: arg.passed<DType>(),
});
const LAYER_OPTIONS = optionsOf({ ...RMS_OPTIONS.shape, bias: arg.flag.default(true) });
const SHAPE = z.array(arg.count).min(1, 'Pass a length, or a list of them');

function scaleFor(sw: Runtime, shape: readonly number[], { elementwiseAffine, dtype }: RMSNormOptions): Tensor | null {
  parseArgument('normalizedShape', shape, SHAPE);
  return elementwiseAffine ? constant_(parameter(sw, shape, { dtype }), 1) : null;
}

/** Gives the last dims mean 0 and variance 1, then scales and shifts them. */
export class LayerNorm extends Module {
  weight: Tensor | null;
  bias: Tensor | null;
  readonly #shape: number[];
  readonly #eps: number | undefined;

  constructor(sw: Runtime, normalizedShape: number | readonly number[], options: LayerNormOptions = {}) {
    super(sw);
    this.#shape = [...listed('normalizedShape', normalizedShape)];
    [this.weight, this.bias] = within('LayerNorm', () => {
      const { bias, ...scale } = parseOptions(options, LAYER_OPTIONS);
      const weight = scaleFor(sw, this.#shape, scale);
      return [weight, weight && bias ? parameter(sw, this.#shape, { dtype: scale.dtype }) : null];
    });
    this.#eps = options.eps;
  }

  forward(input: Tensor): Tensor {
    return this.sw.layerNorm(input, this.#shape, this.weight, this.bias, this.#eps);
  }
}

/** Divides the last dims by their root mean square, then scales them. */
export class RMSNorm extends Module {
  weight: Tensor | null;
  readonly #shape: number[];
  readonly #eps: number | undefined;

  constructor(sw: Runtime, normalizedShape: number | readonly number[], options: RMSNormOptions = {}) {
    super(sw);
    this.#shape = [...listed('normalizedShape', normalizedShape)];
    this.weight = within('RMSNorm', () => scaleFor(sw, this.#shape, parseOptions(options, RMS_OPTIONS)));
    this.#eps = options.eps;
  }

  forward(input: Tensor): Tensor {
    return this.sw.rmsNorm(input, this.#shape, this.weight, this.#eps);
  }
}
