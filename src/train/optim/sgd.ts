import { invalid, requireAmount, requireFlag } from './arguments.js';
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
  op: 'sgdStep',
  defaults: { lr: 1e-3, momentum: 0, dampening: 0, nesterov: false, weightDecay: 0 },
  configure({ momentum, dampening, nesterov, weightDecay }) {
    for (const [name, value] of Object.entries({ momentum, dampening, weightDecay })) requireAmount(name, value);
    requireFlag('nesterov', nesterov);
    if (nesterov && (momentum === 0 || dampening !== 0))
      throw invalid(
        `nesterov is set, with momentum ${momentum} and dampening ${dampening}. Pass a momentum and no dampening`,
      );
    return { attrs: { momentum, dampening, nesterov, weightDecay }, state: momentum === 0 ? [] : ['momentumBuffer'] };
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
