import { within } from '../../errors.js';
import { invalid, requireAmount, requireCount, withDefaults } from './arguments.js';

/** The options of {@link warmupCosine}. */
export interface WarmupCosineOptions {
  /** The highest rate. */
  readonly lr: number;
  /** The step from which the rate stays at `minLr`. It includes the warm-up. */
  readonly totalSteps: number;
  /** 0 by default. */
  readonly warmupSteps?: number;
  /** 0 by default. */
  readonly minLr?: number;
}

/**
 * The learning rate of each step, counted from 0. It rises in `warmupSteps` equal parts to `lr`, so that no step is
 * wasted at 0, and then falls along half a cosine to `minLr`. It has no state, so a resumed run needs only its step.
 * @example
 * const rateAt = warmupCosine({ lr: 3e-4, warmupSteps: 100, totalSteps: 5000 });
 * optimizer.lr = rateAt(step);
 */
export function warmupCosine(options: WarmupCosineOptions): (step: number) => number {
  return within('warmupCosine', () => {
    const given = withDefaults({ lr: undefined, totalSteps: undefined, warmupSteps: 0, minLr: 0 }, options);
    const [lr, minLr] = [requireAmount('lr', given.lr), requireAmount('minLr', given.minLr)];
    const [total, warmup] = [
      requireCount('totalSteps', given.totalSteps),
      requireCount('warmupSteps', given.warmupSteps),
    ];
    if (warmup > total)
      throw invalid(`warmupSteps is ${warmup}, but totalSteps is ${total}. Count the warm-up in the total`);
    if (minLr > lr) throw invalid(`minLr is ${minLr}, but lr is ${lr}. Pass no more than that`);
    return (step: number): number => {
      if (requireCount('step', step) < warmup) return (lr * (step + 1)) / warmup;
      if (step >= total) return minLr;
      return minLr + ((lr - minLr) * (1 + Math.cos((Math.PI * (step - warmup)) / (total - warmup)))) / 2;
    };
  });
}
