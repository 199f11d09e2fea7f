import { show } from '../../errors.js';
import { invalid, requireAmount } from './arguments.js';
import type { OptimizerParameters } from './groups.js';
import { Optimizer, type Configuration, type Method } from './optimizer.js';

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

function method(name: string, decay: { weightDecay: number; decoupled: boolean }): Method<Required<AdamOptions>> {
  return {
    name,
    op: 'adamStep',
    defaults: { lr: 1e-3, betas: [0.9, 0.999], eps: 1e-8, weightDecay: decay.weightDecay },
    configure({ betas, eps, weightDecay }): Configuration {
      if (!Array.isArray(betas) || betas.length !== 2) throw invalid(`betas is ${show(betas)}. Pass two numbers`);
      const attrs = {
        beta1: requireAmount('betas[0]', betas[0], 1),
        beta2: requireAmount('betas[1]', betas[1], 1),
        eps: requireAmount('eps', eps),
        weightDecay: requireAmount('weightDecay', weightDecay),
        decoupled: decay.decoupled,
      };
      return { attrs, state: ['expAvg', 'expAvgSq'] };
    },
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
