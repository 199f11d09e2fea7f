import type { Tensor } from '../../core/tensor.js';
import type { DType } from '../../dtype.js';
import { checkOptions, listed, within } from '../../errors.js';
import type { Runtime } from '../../runtime/runtime.js';
import { checkFlags, checkNonNegative, expectArgument } from './checks.js';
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

function scaleFor(sw: Runtime, shape: readonly number[], options: RMSNormOptions): Tensor | null {
  const { eps, elementwiseAffine = true, dtype } = options;
  const isShape = shape.length > 0 && shape.every((length) => Number.isSafeInteger(length) && length >= 0);
  expectArgument('normalizedShape', shape, isShape, 'Pass a length, or a list of them');
  checkFlags({ elementwiseAffine });
  if (eps !== undefined) checkNonNegative('eps', eps);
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
      checkOptions(options, ['eps', 'elementwiseAffine', 'bias', 'dtype']);
      const { bias = true, dtype } = options;
      checkFlags({ bias });
      const weight = scaleFor(sw, this.#shape, options);
      return [weight, weight && bias ? parameter(sw, this.#shape, { dtype }) : null];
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
    this.weight = within('RMSNorm', () => {
      checkOptions(options, ['eps', 'elementwiseAffine', 'dtype']);
      return scaleFor(sw, this.#shape, options);
    });
    this.#eps = options.eps;
  }

  forward(input: Tensor): Tensor {
    return this.sw.rmsNorm(input, this.#shape, this.weight, this.#eps);
  }
}
