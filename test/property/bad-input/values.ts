import { Tensor } from '../../../src/core/tensor.js';
import { DTYPES } from '../../../src/dtype.js';
import type { DType, Mesh, Runtime } from '../../../src/index.js';
import { upTo, type Random } from '../../../src/testing/choices.js';

const HUGE = [2 ** 31 - 1, 2 ** 31, 2 ** 32, 2 ** 32 + 1, 2 ** 40, 2 ** 52, 2 ** 53 - 1];
const NUMBERS = [
  ...[0, -0, 1, -1, 2, -2, 3, 7, 17, -17, 0.5, -1.5, 1e-320, 1e300, NaN, Infinity, -Infinity],
  ...[...HUGE, 2 ** 53, 2 ** 63].flatMap((length) => [length, -length]),
];
const BIGINTS = [0n, 2n, -1n, 2n ** 31n, 2n ** 53n, 2n ** 63n - 1n, -(2n ** 63n), 2n ** 64n];

function detached(): Float32Array {
  const values = new Float32Array(4);
  structuredClone(values.buffer, { transfer: [values.buffer] });
  return values;
}

function cyclic(): unknown[] {
  const list: unknown[] = [];
  list.push(list);
  return list;
}

const ODDITIES: readonly (() => unknown)[] = [
  ...[undefined, null, true, false, '', '2', 'x', ':', 'constructor', '__proto__', Symbol('x')].map((x) => () => x),
  () => [],
  () => [[]],
  () => [null],
  () => ['x'],
  () => [[1, 2], [3]],
  () => Array(2),
  () => Array(17).fill(1),
  () => Array(2 ** 31),
  () => ({}),
  () => ({ length: 2 ** 31 }),
  () => Object.create(null),
  () => () => 1,
  () => new Map(),
  () => new Int32Array([1, 2]),
  () => new DataView(new ArrayBuffer(8)),
  () => detached(),
  () => [detached()],
  () => detached().buffer,
  cyclic,
];

/** Draws what a call was not made for. */
export class Spoiler {
  /** Without a mesh its tensors are standalone. */
  constructor(
    private readonly random: Random,
    private readonly sw: Runtime,
    private readonly stranger: Runtime,
    readonly mesh: Mesh | undefined,
  ) {}

  chance(probability: number): boolean {
    return this.random() < probability;
  }

  pick<T>(items: readonly T[]): T {
    return items[upTo(this.random, items.length - 1)];
  }

  number(): number {
    return this.pick(NUMBERS);
  }

  huge(): number {
    return this.pick(HUGE);
  }

  layout(ndim: number) {
    const dims = Array.from({ length: ndim }, (): string[] => []);
    for (const axis of this.mesh?.axes ?? []) dims[upTo(this.random, ndim)]?.push(axis);
    return this.mesh?.layout(...dims);
  }

  /** Filled with one value. A huge dim is an expanded one, or has a neighbour of length 0. */
  tensor(shape: readonly number[], dtype: DType, value: number = this.pick([0, 1, 1, 2])): Tensor {
    const lengths = shape.filter((length) => length > 0);
    if (lengths.reduce((a, b) => a * b, 1) >= 2 ** 53) return this.tensor(shape.slice(1), dtype, value);
    const stored = shape.map((length) => (length > 100 && !shape.includes(0) ? 1 : length));
    const filled = this.sw.full(stored, value, { dtype: 'float64' }).to(dtype);
    const layout = this.layout(shape.length);
    return (layout ? filled.redistribute(layout) : filled).expand(shape);
  }

  shape(): number[] {
    if (this.chance(0.05)) return Array(16).fill(1);
    const shape = Array.from({ length: upTo(this.random, 4) }, () => this.pick([0, 1, 1, 2, 3, 5]));
    if (shape.length > 0 && this.chance(0.3)) shape[upTo(this.random, shape.length - 1)] = this.huge();
    return shape;
  }

  anything(): unknown {
    return this.pick<() => unknown>([
      () => this.number(),
      () => this.number(),
      () => this.pick(BIGINTS),
      () => this.pick(ODDITIES)(),
      () => this.pick(ODDITIES)(),
      () => Array.from({ length: upTo(this.random, 3) }, () => this.number()),
      () => this.shape(),
      () => this.tensor(this.shape(), this.pick(DTYPES)),
      () => this.unusable(),
      () => this.pick([this.pick(DTYPES), this.mesh, this.layout(upTo(this.random, 4))]),
    ])();
  }

  /** A tensor that no op may read, or that is on another mesh. */
  unusable(): Tensor {
    const tensor = this.tensor([2], 'float32');
    if (this.chance(0.3)) return this.stranger.ones([2]);
    if (this.chance(0.3)) return tensor.redistribute(this.sw.mesh({ other: 2 }).layout('other'));
    tensor.dispose();
    return tensor;
  }

  /** Mostly differs from `tensor` in one way, so that it passes the checks of all else. */
  nearTensor(tensor: Tensor): unknown {
    const { shape, dtype } = tensor;
    const d = upTo(this.random, Math.max(shape.length - 1, 0));
    const reshaped = (other: number[]) => this.tensor(other.slice(0, 16), dtype);
    return this.pick<() => unknown>([
      () => this.tensor(shape, this.pick(DTYPES)),
      () => this.tensor(shape, dtype, this.number()),
      () => reshaped(shape.toSpliced(d, 1, this.pick([0, 1, (shape[d] ?? 0) + 1]))),
      () => reshaped(shape.toSpliced(d, 1, this.huge())),
      () => reshaped(shape.toSpliced(d, 1, ...this.pick([[], [1, 2], [0, this.huge()], [this.huge(), 0]]))),
      () => reshaped(this.pick([[], [...Array(16 - shape.length).fill(1), ...shape]])),
      () => this.anything(),
    ])();
  }

  /** Mostly has the kind of `value`. */
  near(value: unknown): unknown {
    if (this.chance(0.25)) return this.anything();
    if (typeof value === 'number' || value === undefined || value === null) return this.number();
    if (DTYPES.includes(value as DType)) return this.pick(DTYPES);
    if (value instanceof Tensor) return this.nearTensor(value);
    if (Array.isArray(value) && value.length < 20) {
      const at = upTo(this.random, Math.max(value.length - 1, 0));
      return value.toSpliced(at, this.pick([1, 1, 0]), ...(this.chance(0.1) ? [] : [this.near(value[at])]));
    }
    if (typeof value === 'object' && Object.getPrototypeOf(value) === Object.prototype) {
      const key = this.pick([...Object.keys(value), 'layout']);
      return { ...value, [key]: this.near((value as Record<string, unknown>)[key]) };
    }
    return this.anything();
  }
}
