import { arg, parseArgument } from '../../core/arguments.js';
import type { Tensor } from '../../core/tensor.js';
import { within } from '../../errors.js';
import type { Runtime } from '../../runtime/runtime.js';
import { Module } from './module.js';

/** In training, zeroes each element with probability `p` and scales up the rest. The mask is the same on every mesh. */
export class Dropout extends Module {
  constructor(
    sw: Runtime,
    public p: number = 0.5,
  ) {
    super(sw);
    within('Dropout', () => parseArgument('p', p, arg.probability));
  }

  forward(input: Tensor): Tensor {
    return this.training && this.p !== 0 ? this.sw.dropout(input, this.p) : input;
  }
}
