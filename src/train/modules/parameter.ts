import * as z from 'zod';
import { arg, expectArgument, optionsOf, parseArgument, parseOptions } from '../../core/arguments.js';
import type { Tensor } from '../../core/tensor.js';
import { checkDType, isFloat, type DType } from '../../dtype.js';
import { ShardwiseError, within } from '../../errors.js';
import { checkLayout, type Layout } from '../../layout/layout.js';
import { Spec } from '../../layout/spec.js';
import { Runtime } from '../../runtime/runtime.js';
import { unwritten } from './unwritten.js';
import { declare } from './usage.js';

export interface ParameterOptions {
  /** By default float32. */
  readonly dtype?: DType | undefined;
  /** Without one it is standalone, until `parallelize` shards it. */
  readonly layout?: Layout | undefined;
}

export const RUNTIME = z.custom((value) => value instanceof Runtime, 'Pass the runtime that createRuntime returned');
const SHAPE = z.array(z.unknown(), { error: 'Pass a list of lengths' });
const OPTIONS = optionsOf({ dtype: arg.passed(), layout: arg.passed() });

/** By tensor, which outlasts a change of layout, and by memory, which a detached tensor shares. */
const packed = new WeakSet<object>();

/** Notes that the first dim of a weight counts separate maps. */
export function markPacked(weight: Tensor): void {
  packed.add(weight).add(weight.memory);
}

export function isPacked(weight: Tensor): boolean {
  return packed.has(weight) || (packed.has(weight.memory) && weight.place === undefined && weight.ndim === 3);
}

/**
 * A leaf of zeros that requires a gradient. It takes no memory until it is first read, so it may be initialised through
 * `init` and then sharded even if it would not fit on one rank.
 */
export function parameter(sw: Runtime, shape: readonly number[], options: ParameterOptions = {}): Tensor {
  return within('parameter', () => {
    parseArgument('the first argument', sw, RUNTIME);
    parseArgument('shape', shape, SHAPE);
    parseOptions(options, OPTIONS);
    const dtype = checkDType(options.dtype ?? 'float32');
    if (!isFloat(dtype)) throw new ShardwiseError('DTYPE', `dtype is ${dtype}. A parameter needs a float dtype.`);
    const layout = options.layout === undefined ? undefined : checkLayout(options.layout);
    expectArgument('layout', layout, !layout?.partial, 'Pass one without a pending reduction');
    const tensor = unwritten(sw, Spec.of([...shape], dtype, layout));
    sw.tape.watch(tensor);
    declare(tensor);
    return tensor;
  });
}
