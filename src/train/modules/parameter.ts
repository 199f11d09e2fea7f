import type { Tensor } from '../../core/tensor.js';
import { checkDType, isFloat, type DType } from '../../dtype.js';
import { checkOptions, ShardwiseError, within } from '../../errors.js';
import { checkLayout, type Layout } from '../../layout/layout.js';
import { Spec } from '../../layout/spec.js';
import { Runtime } from '../../runtime/runtime.js';
import { expectArgument } from './checks.js';
import { unwritten } from './unwritten.js';

export interface ParameterOptions {
  /** By default float32. */
  readonly dtype?: DType | undefined;
  /** Without one it is standalone, until `parallelize` shards it. */
  readonly layout?: Layout | undefined;
}

/**
 * A leaf of zeros that requires a gradient. It takes no memory until it is first read, so it may be initialised through
 * `init` and then sharded even if it would not fit on one rank.
 */
export function parameter(sw: Runtime, shape: readonly number[], options: ParameterOptions = {}): Tensor {
  return within('parameter', () => {
    expectArgument('the first argument', sw, sw instanceof Runtime, 'Pass the runtime that createRuntime returned');
    expectArgument('shape', shape, Array.isArray(shape), 'Pass a list of lengths');
    checkOptions(options, ['dtype', 'layout']);
    const dtype = checkDType(options.dtype ?? 'float32');
    if (!isFloat(dtype)) throw new ShardwiseError('DTYPE', `dtype is ${dtype}. A parameter needs a float dtype.`);
    const layout = options.layout === undefined ? undefined : checkLayout(options.layout);
    expectArgument('layout', layout, !layout?.partial, 'Pass one without a pending reduction');
    const tensor = unwritten(sw, Spec.of([...shape], dtype, layout));
    sw.tape.watch(tensor);
    return tensor;
  });
}
