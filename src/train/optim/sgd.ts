import { arg, optionsOf } from '../../core/arguments.js';
import { invalid } from './entries.js';
import type { OptimizerParameters } from './groups.js';
import { Optimizer, type Method } from './optimizer.js';

/** The options of {@link SGD}. */
export interface SGDOptions {
  /** 0.001 by default. */
  readonly lr?: number;
  /** 0 by default, which keeps no state. */
  readonly momentum?: number;
  /** The part of each gradient after the first that is left out of the momentum; 0 by default. */
  readonly dampening?: number;
  readonly nesterov?: boolean;
  /** This multiple of the parameter joins its gradient; 0 by default. */
  readonly weightDecay?: number;
}

const METHOD: Method<Required<SGDOptions>> = {
  name: 'SGD',
  options: optionsOf({
    lr: arg.amount.default(1e-3),
    momentum: arg.amount.default(0),
    dampening: arg.amount.default(0),
    nesterov: arg.flag.default(false),
    weightDecay: arg.amount.default(0),
  }),
  configure({ momentum, dampening, nesterov, weightDecay }) {
    if (nesterov && (momentum === 0 || dampening !== 0))
      throw invalid(
        `nesterov is set, with momentum ${momentum} and dampening ${dampening}. Pass a momentum and no dampening`,
      );
    return {
      op: 'sgdStep',
      attrs: { momentum, dampening, nesterov, weightDecay },
      state: momentum === 0 ? [] : ['momentumBuffer'],
    };
  },
};

/**
 * Stochastic gradient descent, with momentum if asked.
 * @example const optimizer = new SGD(model.parameters(), { lr: 0.1, momentum: 0.9 });
 */
export class SGD extends Optimizer {
  constructor(parameters: OptimizerParameters<SGDOptions>, options: SGDOptions = {}) {
    super(METHOD, parameters, options);
  }
}
