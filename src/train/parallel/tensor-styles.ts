/** The styles that shard one layer's work. Each pins its own axes on the way in and out, and leaves the others alone. */
import { Tensor } from '../../core/tensor.js';
import { checkOptions, within } from '../../errors.js';
import type { Mesh } from '../../layout/mesh.js';
import { wrapDim } from '../../layout/shape.js';
import type { Spec } from '../../layout/spec.js';
import { tapeOf } from '../../tape/requests.js';
import { checkFlags } from '../modules/checks.js';
import { Embedding } from '../modules/embedding.js';
import { Linear, PackedLinear } from '../modules/linear.js';
import { Transition } from '../modules/transition.js';
import type { Wrapper } from '../modules/wrap.js';
import { moved, shardedOver, wholeOver } from './placement.js';
import { axesOf, checkDim, Style, wrongModule, type Axes } from './style.js';

export interface ColumnOptions {
  /** Gathers the output's features, which otherwise stay sharded. */
  readonly gatherOutput?: boolean | undefined;
}

export interface SumOptions {
  /** Scatters the sum over this dim of the output, in place of giving every rank all of it. */
  readonly sequenceDim?: number | undefined;
}

export interface SequenceOptions {
  /** The input's dim of the sequence. By default 1. */
  readonly dim?: number | undefined;
}

type Pin = (tensor: Tensor) => Tensor;

/** The latest gathered copy of a tensor, so that the layers which share an input gather it once. */
const copies = new WeakMap<Tensor, { readonly stamp: readonly unknown[]; readonly copy: Tensor }>();

function pin(op: string, mesh: Mesh, change: (spec: Spec) => Spec): Pin {
  return (tensor) => within(op, () => moved(op, tensor, mesh, change));
}

function sharedInput(op: string, mesh: Mesh, axes: readonly string[]): Pin {
  const whole = pin(op, mesh, (spec) => wholeOver(spec, axes));
  return (tensor) => {
    const { spec, memory } = tensor.ready();
    if (spec.mesh.isStandalone) return tensor;
    const tape = tapeOf(tensor);
    const edge = tape.enabled ? tape.edgeOf(tensor) : undefined;
    const stamp = [memory, memory.base.version, tensor.place, spec.key, edge, mesh.key, axes.join()];
    const known = copies.get(tensor);
    if (known?.stamp.every((item, i) => item === stamp[i]) && !known.copy.disposed) return known.copy;
    const copy = whole(tensor);
    if (copy !== tensor) copies.set(tensor, { stamp, copy });
    return copy;
  };
}

/** Pins the first argument and each output. */
function pinning(input: Pin | undefined, output: Pin | undefined): Wrapper {
  const apply = (each: Pin | undefined, value: unknown): unknown =>
    each && value instanceof Tensor ? each(value) : value;
  return (next, args) => {
    const result = next(...args.map((arg, i) => (i === 0 ? apply(input, arg) : arg)));
    return Array.isArray(result) ? result.map((item) => apply(output, item)) : apply(output, result);
  };
}

function checkedSum(name: string, given: Axes, options: SumOptions): [axes: string[], sum: (mesh: Mesh) => Pin] {
  return within(name, () => {
    checkOptions(options, ['sequenceDim']);
    const [axes, dim] = [axesOf(given), options.sequenceDim];
    checkDim('sequenceDim', dim);
    const change = (spec: Spec): Spec =>
      dim === undefined ? wholeOver(spec, axes) : shardedOver(spec, axes, wrapDim(dim, spec.ndim));
    return [axes, (mesh): Pin => pin(name, mesh, change)];
  });
}

/** Shards the output features of a `Linear`, or of each part of a `PackedLinear`. Every rank gets the whole input. */
export function columnParallel(axes: Axes, options: ColumnOptions = {}): Style {
  const name = 'columnParallel';
  const [over, gatherOutput] = within(name, () => {
    checkOptions(options, ['gatherOutput']);
    const { gatherOutput = false } = options;
    checkFlags({ gatherOutput });
    return [axesOf(axes), gatherOutput] as const;
  });
  return new Style(name, over, ({ module, mesh, shard, wrap }) => {
    if (!(module instanceof Linear || module instanceof PackedLinear))
      throw wrongModule(module, 'a Linear or a PackedLinear');
    for (const tensor of [module.weight, module.bias]) shard(tensor, module.weight.ndim - 2, over);
    const output = gatherOutput ? pin(name, mesh, (spec) => wholeOver(spec, over)) : undefined;
    wrap(pinning(sharedInput(name, mesh, over), output));
  });
}

/**
 * Shards the input features of a `Linear`, and sums the ranks' outputs. On a `Transition` it shards the hidden features,
 * which makes the first product column parallel.
 */
export function rowParallel(axes: Axes, options: SumOptions = {}): Style {
  const name = 'rowParallel';
  const [over, sum] = checkedSum(name, axes, options);
  return new Style(name, over, ({ module, mesh, shard, wrap }) => {
    if (module instanceof Transition) {
      for (const tensor of [module.w1, module.b1]) shard(tensor, 0, over);
      shard(module.w2, 1, over);
      return wrap(pinning(sharedInput(name, mesh, over), sum(mesh)));
    }
    if (!(module instanceof Linear)) throw wrongModule(module, 'a Linear or a Transition');
    shard(module.weight, 1, over);
    // The default cuts are the weight's. With any others the planner might move the weight.
    const features = pin(name, mesh, (spec) =>
      spec.ndim === 0 ? spec : shardedOver(wholeOver(spec, over), over, spec.ndim - 1),
    );
    wrap(pinning(features, sum(mesh)));
  });
}

/** Shards the rows of an `Embedding`. Each rank looks up those that it has, and the outputs are summed. */
export function vocabParallel(axes: Axes, options: SumOptions = {}): Style {
  const name = 'vocabParallel';
  const [over, sum] = checkedSum(name, axes, options);
  return new Style(name, over, ({ module, mesh, shard, wrap }) => {
    if (!(module instanceof Embedding)) throw wrongModule(module, 'an Embedding');
    shard(module.weight, 0, over);
    wrap(pinning(sharedInput(name, mesh, over), sum(mesh)));
  });
}

/** Shards the sequence of the first input, for a module that treats each position alone, such as a norm. */
export function sequenceParallel(axes: Axes, options: SequenceOptions = {}): Style {
  const name = 'sequenceParallel';
  const over = within(name, () => {
    checkOptions(options, ['dim']);
    checkDim('dim', options.dim);
    return axesOf(axes);
  });
  const { dim = 1 } = options;
  return new Style(name, over, ({ mesh, wrap }) => {
    const sequence = pin(name, mesh, (spec) => shardedOver(spec, over, wrapDim(dim, spec.ndim)));
    wrap(pinning(sequence, undefined));
  });
}
