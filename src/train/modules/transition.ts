import type { Tensor } from '../../core/tensor.js';
import { widened, type DType } from '../../dtype.js';
import { checkOptions, within } from '../../errors.js';
import type { Runtime } from '../../runtime/runtime.js';
import { checkSizes, expectArgument } from './checks.js';
import { constant_, uniform_ } from './init.js';
import { Module } from './module.js';
import { parameter } from './parameter.js';

export interface TransitionOptions {
  /** By default 1e-5. */
  readonly eps?: number | undefined;
  /** Of the input and the two matrices. With bfloat16 the vectors are float32. */
  readonly dtype?: DType | undefined;
}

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
    within('Transition', () => checkOptions(options, ['eps', 'dtype']));
    const { eps = 1e-5, dtype = 'float32' } = options;
    within('Transition', () => {
      checkSizes({ cO, cI }, 1);
      expectArgument('eps', eps, Number.isFinite(eps) && eps > 0, 'Pass a positive number');
      const isKnown = ['float32', 'bfloat16', 'float64'].includes(dtype);
      expectArgument('dtype', dtype, isKnown, 'Use float32, bfloat16 or float64');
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
