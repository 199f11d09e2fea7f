import * as z from 'zod';
import { arg, checkArguments, optionsOf, parseOptions } from '../../core/arguments.js';
import type { Tensor } from '../../core/tensor.js';
import { widened, type DType } from '../../dtype.js';
import { within } from '../../errors.js';
import type { Runtime } from '../../runtime/runtime.js';
import { constant_, uniform_ } from './init.js';
import { Module } from './module.js';
import { parameter } from './parameter.js';

export interface TransitionOptions {
  /** By default 1e-5. */
  readonly eps?: number | undefined;
  /** Of the input and the two matrices. With bfloat16 the vectors are float32. */
  readonly dtype?: DType | undefined;
}

const OPTIONS = optionsOf({
  eps: z.number({ error: 'Pass a positive number' }).positive().default(1e-5),
  dtype: z.enum(['float32', 'bfloat16', 'float64'], { error: 'Use float32, bfloat16 or float64' }).default('float32'),
});

/** The fused op `transition` with its parameters: layer norm, linear, ReLU and linear over `[batch, nRes, cO]`. */
export class Transition extends Module {
  lnWeight: Tensor;
  lnBias: Tensor;
  /** `[cI, cO]` */
  w1: Tensor;
  b1: Tensor;
  /** `[cO, cI]` */
  w2: Tensor;
  b2: Tensor;
  readonly #eps: number;

  constructor(sw: Runtime, cO: number, cI: number, options: TransitionOptions = {}) {
    super(sw);
    const { eps, dtype } = within('Transition', () => {
      checkArguments({ cO, cI }, arg.size);
      return parseOptions(options, OPTIONS);
    });
    const zeros = (...shape: number[]): Tensor =>
      parameter(sw, shape, { dtype: shape.length === 2 ? dtype : widened(dtype) });
    const drawn = (tensor: Tensor, fanIn: number): Tensor =>
      uniform_(tensor, -1 / Math.sqrt(fanIn), 1 / Math.sqrt(fanIn));
    [this.lnWeight, this.lnBias] = [constant_(zeros(cO), 1), zeros(cO)];
    [this.w1, this.b1] = [drawn(zeros(cI, cO), cO), drawn(zeros(cI), cO)];
    [this.w2, this.b2] = [drawn(zeros(cO, cI), cI), drawn(zeros(cO), cI)];
    this.#eps = eps;
  }

  forward(act: Tensor): Tensor {
    const { lnWeight, lnBias, w1, b1, w2, b2 } = this;
    return this.sw.transition(act, lnWeight, lnBias, w1, b1, w2, b2, { eps: this.#eps });
  }
}
