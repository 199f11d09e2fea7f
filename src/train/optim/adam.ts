import * as z from 'zod';
import { arg, optionsOf } from '../../core/arguments.js';
import type { OptimizerParameters } from './groups.js';
import { Optimizer, type Method } from './optimizer.js';

/** The options of {@link Adam} and {@link AdamW}. */
export interface AdamOptions {
  /** 0.001 by default. */
  readonly lr?: number;
  /** How much of the averages of the gradient and of its square each step keeps; `[0.9, 0.999]` by default. */
  readonly betas?: readonly number[];
  /** Added to the divisor; 1e-8 by default. */
  readonly eps?: number;
  /** By default 0 for Adam, and 0.01 for AdamW. */
  readonly weightDecay?: number;
}

const BETA = z.number({ error: 'Pass a number from 0 to less than 1' }).min(0).lt(1);

function method(name: string, decay: { weightDecay: number; decoupled: boolean }): Method<Required<AdamOptions>> {
  return {
    name,
    options: optionsOf({
      lr: arg.amount.default(1e-3),
      betas: z.tuple([BETA, BETA], { error: 'Pass two numbers' }).default([0.9, 0.999]),
      eps: arg.amount.default(1e-8),
      weightDecay: arg.amount.default(decay.weightDecay),
    }),
    configure: ({ betas: [beta1, beta2], eps, weightDecay }) => ({
      op: 'adamStep',
      attrs: { beta1, beta2, eps, weightDecay, decoupled: decay.decoupled },
      state: ['expAvg', 'expAvgSq'],
    }),
  };
}

/** Adam. Its weight decay joins the gradient. */
export class Adam extends Optimizer {
  constructor(parameters: OptimizerParameters<AdamOptions>, options: AdamOptions = {}) {
    super(method('Adam', { weightDecay: 0, decoupled: false }), parameters, options);
  }
}

/**
 * Adam with a weight decay that shrinks the parameter directly.
 * @example const optimizer = new AdamW(model.namedParameters(), { lr: 3e-4, weightDecay: 0.1 });
 */
export class AdamW extends Optimizer {
  constructor(parameters: OptimizerParameters<AdamOptions>, options: AdamOptions = {}) {
    super(method('AdamW', { weightDecay: 0.01, decoupled: true }), parameters, options);
  }
}
