import type { Runtime } from '../../core/runtime.js';
import type { Tensor } from '../../core/tensor.js';
import type { DType } from '../../dtype.js';
import type { Layout } from '../../layout/layout.js';

export interface ParameterOptions {
  /** By default float32. */
  readonly dtype?: DType | undefined;
  /** Without one it is standalone, until `parallelize` shards it. */
  readonly layout?: Layout | undefined;
}

/** A leaf of zeros that requires a gradient. */
export function parameter(sw: Runtime, shape: readonly number[], options: ParameterOptions = {}): Tensor {
  return sw.zeros(shape, { ...options, requiresGrad: true });
}
