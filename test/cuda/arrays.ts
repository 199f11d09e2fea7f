/** Arrays with the same values on any device, for launching kernels without an op. */
import type { LocalArray } from '../../src/device/array.js';
import type { Device } from '../../src/device/device.js';
import { isFloat, type DType, type Scalar } from '../../src/dtype.js';
import { sizeOf } from '../../src/layout/shape.js';
import * as local from '../../src/local/index.js';

const EDGES = [
  0,
  -0,
  1,
  -1,
  0.5,
  -0.5,
  2,
  3,
  NaN,
  Infinity,
  -Infinity,
  1e-40,
  1e-310,
  88.8,
  -104,
  4e4,
  1e10,
  3e38,
  1e300,
];

export class Arrays {
  #state = 1;

  constructor(readonly device: Device) {}

  /** In [0, 1). */
  next(): number {
    this.#state = (Math.imul(this.#state, 1664525) + 1013904223) >>> 0;
    return this.#state / 2 ** 32;
  }

  below(bound: number): number {
    return Math.floor(this.next() * bound);
  }

  from(shape: number[], dtype: DType, value: (i: number) => Scalar): LocalArray {
    const values = Array.from({ length: sizeOf(shape) }, (_, i) => value(i));
    return local.fromValues(this.device, values, shape, dtype);
  }

  /** Floats of several magnitudes, so that the order of a sum shows in its bits. Integers fill their type. */
  noise(shape: number[], dtype: DType): LocalArray {
    if (dtype === 'bool') return this.from(shape, dtype, () => this.below(2));
    if (!isFloat(dtype))
      return this.from(shape, dtype, () => (BigInt(this.below(2 ** 32)) << 32n) + BigInt(this.below(2 ** 32)));
    return this.from(shape, dtype, () => (this.next() - 0.5) * 2 ** (this.below(6) - 3) * (1 + this.next() * 1e-7));
  }

  /** Few distinct values, with those that functions treat specially. */
  edgy(shape: number[], dtype: DType): LocalArray {
    if (isFloat(dtype))
      return this.from(shape, dtype, () => (this.below(2) ? EDGES[this.below(EDGES.length)] : 20 * this.next() - 10));
    return this.from(shape, dtype, () =>
      this.below(8) ? BigInt(this.below(13) - 4) : -1n << BigInt(2 ** (3 + this.below(4)) - 1),
    );
  }

  indices(shape: number[], least: number, end: number): LocalArray {
    return this.from(shape, 'int64', () => least + this.below(end - least));
  }

  /** Filled alike, so that what a kernel must leave alone is compared too. */
  out(shape: number[], dtype: DType): LocalArray {
    return local.full(this.device, shape, 1, dtype);
  }

  scalar(value: Scalar, dtype: DType): LocalArray {
    return local.scalar(this.device, value, dtype);
  }

  /** The same values with the first dim densest, and a gap at each end of it. */
  turned(array: LocalArray): LocalArray {
    const dims = [...array.shape.keys()].reverse();
    const wide = this.out(array.shape.with(0, array.shape[0] + 2).toReversed(), array.dtype);
    return wide.permute(dims).narrow(0, 1, array.shape[0]).assign(array);
  }

  sorted(array: LocalArray, descending = false): LocalArray {
    const [values, places] = [array.dtype, 'int64' as const].map((dtype) => this.out([...array.shape], dtype));
    this.device.launch('sort', [values, places, array], [array.ndim - 1, Number(descending), 0]);
    return values;
  }
}
