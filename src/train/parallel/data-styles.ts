/** The styles that shard the batch. */
import type { Tensor } from '../../core/tensor.js';
import { checkOptions, within } from '../../errors.js';
import { wrapDim } from '../../layout/shape.js';
import { mapTensors, tensorsIn } from '../modules/nests.js';
import { moved, shardedOver } from './placement.js';
import { axesOf, checkDim, Style, type Axes, type Target } from './style.js';

export interface BatchOptions {
  /** The inputs' dim of the batch. By default 0. */
  readonly dim?: number | undefined;
}

function batchStyle(name: string, given: Axes, options: BatchOptions, atRest: boolean): Style {
  const axes = within(name, () => {
    checkOptions(options, ['dim']);
    checkDim('dim', options.dim);
    return axesOf(given);
  });
  const { dim = 0 } = options;
  return new Style(name, axes, ({ mesh, wrap, shardAtRest }: Target) => {
    if (atRest) shardAtRest(axes);
    wrap((next, args) => {
      const first = within(name, () => tensorsIn(args)).find(({ ndim }) => ndim > 0);
      const batch = first?.shape[within(name, () => wrapDim(dim, first.ndim))];
      const sharded = (tensor: Tensor): Tensor =>
        tensor.ndim > 0 && tensor.spec.shape.at(dim) === batch
          ? moved(name, tensor, mesh, (spec) => shardedOver(spec, axes, wrapDim(dim, tensor.ndim)))
          : tensor;
      // A list or object in which nothing has to move stays itself, so that a module can write to it.
      const placed = (arg: unknown): unknown => {
        let changed = false;
        const copy = mapTensors(arg, (tensor) => {
          const result = sharded(tensor);
          changed ||= result !== tensor;
          return result;
        });
        return changed ? copy : arg;
      };
      return next(...args.map(placed));
    });
  });
}

/**
 * Shards the batch of the first tensor that `forward` is given, and of the others that have its length there. The
 * parameters are replicated, and their gradients are summed in buckets when first read.
 */
export function dataParallel(axes: Axes, options: BatchOptions = {}): Style {
  return batchStyle('dataParallel', axes, options, false);
}

/**
 * As `dataParallel`, but each parameter at or below the module is sharded too, and so are its gradient and optimizer
 * state. It is gathered while its own module runs, and again if the backward pass reads it.
 */
export function fullySharded(axes: Axes, options: BatchOptions = {}): Style {
  return batchStyle('fullySharded', axes, options, true);
}
