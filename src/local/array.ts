import { inspect } from 'node:util';
import { isShortFloat, itemSize, VALUE_ARRAYS, widened, type DType, type Scalar, type Values } from '../dtype.js';
import { ShardwiseError, show } from '../errors.js';
import {
  contiguousStrides,
  expanded,
  isContiguous,
  narrowed,
  permuted,
  reshaped,
  selected,
  type Geometry,
} from '../layout/geometry.js';
import { sizeOf, type Shape } from '../layout/shape.js';
import type { Device, Storage } from './device.js';

/** The typed array that lies in memory for a dtype. The 16-bit floats show their bits. */
export type Stored<D extends DType = DType> = D extends 'float16' | 'bfloat16' ? Uint16Array : Values<D>;

type ViewConstructor = new (buffer: ArrayBuffer, byteOffset: number, length: number) => Stored;

const OWNER = Symbol('owner');

/** A dtype's position in DTYPES, which is its number in the native kernels. A switch is the fastest lookup. */
export function dtypeCode(dtype: DType): number {
  switch (dtype) {
    case 'float32':
      return 8;
    case 'int64':
      return 5;
    case 'float64':
      return 9;
    case 'bool':
      return 0;
    case 'uint8':
      return 1;
    case 'int8':
      return 2;
    case 'int16':
      return 3;
    case 'int32':
      return 4;
    case 'float16':
      return 6;
    case 'bfloat16':
      return 7;
  }
}

/** One rank's strided array: what kernels take and return. */
export class LocalArray implements Geometry {
  /** @internal */
  constructor(
    readonly storage: Storage,
    readonly dtype: DType,
    readonly shape: Shape,
    /** In elements. */
    readonly strides: readonly number[],
    /** Of the first element in the storage, in elements. */
    readonly offset: number,
  ) {}

  /** @internal */
  static empty(device: Device, shape: Shape, dtype: DType): LocalArray {
    return new LocalArray(device.allocate(sizeOf(shape) * itemSize(dtype)), dtype, shape, contiguousStrides(shape), 0);
  }

  get device(): Device {
    return this.storage.device;
  }

  get ndim(): number {
    return this.shape.length;
  }

  /** The number of elements. */
  get size(): number {
    return sizeOf(this.shape);
  }

  get isContiguous(): boolean {
    return isContiguous(this);
  }

  /** Another view of the same storage. */
  view({ shape, strides, offset }: Geometry): LocalArray {
    return new LocalArray(this.storage, this.dtype, shape, strides, offset);
  }

  /** A view of `length` indices of a dim. */
  narrow(dim: number, start: number, length: number): LocalArray {
    this.#checkRange(dim, start, length);
    return this.view(narrowed(this, dim, start, length));
  }

  /** A view of one index of a dim, without that dim. */
  select(dim: number, index: number): LocalArray {
    this.#checkRange(dim, index, 1);
    return this.view(selected(this, dim, index));
  }

  /** A view with the dims in another order. */
  permute(dims: readonly number[]): LocalArray {
    if (dims.length !== this.ndim || !this.shape.every((_, d) => dims.includes(d)))
      this.#refuse(`be permuted by ${show(dims)}`);
    return this.view(permuted(this, dims));
  }

  /** A view broadcast to `shape`. */
  expand(shape: Shape): LocalArray {
    const added = shape.length - this.ndim;
    if (added < 0 || this.shape.some((length, d) => length !== 1 && length !== shape[d + added]))
      this.#refuse(`expand to ${show(shape)}`);
    return this.view(expanded(this, shape));
  }

  /** The same elements in another shape: a view where the strides allow, and otherwise a copy. */
  reshape(shape: Shape): LocalArray {
    if (sizeOf(shape) !== this.size) this.#refuse(`be reshaped to ${show(shape)}`);
    const geometry = reshaped(this, shape);
    return geometry ? this.view(geometry) : this.clone().reshape(shape);
  }

  /** Writes `source` into this array, broadcast and cast. The two must not overlap. */
  assign(source: LocalArray): this {
    this.storage.device.run('copy', [this, source]);
    return this;
  }

  /** A contiguous copy. */
  clone(dtype: DType = this.dtype): LocalArray {
    return LocalArray.empty(this.device, this.shape, dtype).assign(this);
  }

  /** This array if it has that dtype, and otherwise a cast copy. */
  to(dtype: DType): LocalArray {
    return dtype === this.dtype ? this : this.clone(dtype);
  }

  /** This array if it is contiguous, and otherwise a copy. */
  contiguous(): LocalArray {
    return this.isContiguous ? this : this.clone();
  }

  /** A copy of the elements in row-major order, cast to `dtype`. */
  read<D extends DType = DType>(dtype: D = this.dtype as D): Values<D> {
    return (this.to(dtype).to(widened(dtype)).contiguous().memory() as Values).slice() as Values<D>;
  }

  /**
   * The memory itself, from this array's first element to its last; index it by the strides. Do not keep it, or a
   * subarray of it, after the kernel returns. Naming the dtype checks it and types the result.
   */
  memory<D extends DType = DType>(dtype: D = this.dtype as D): Stored<D> {
    if (dtype !== this.dtype) this.#refuse(`be seen as ${dtype}`);
    const extent = this.size === 0 ? 0 : this.shape.reduce((sum, length, d) => sum + (length - 1) * this.strides[d], 1);
    return this.#typed(isShortFloat(dtype) ? Uint16Array : VALUE_ARRAYS[dtype], extent) as Stored<D>;
  }

  /** @internal The bytes of a contiguous array. */
  bytes(): Uint8Array {
    return this.#typed(Uint8Array, this.size * itemSize(this.dtype)) as Uint8Array;
  }

  /** The value of an array with one element. */
  item(): Scalar {
    if (this.size !== 1) this.#refuse('give one item');
    const value = this.to(widened(this.dtype)).memory()[0];
    return this.dtype === 'bool' ? value !== 0 : value;
  }

  #typed(type: ViewConstructor, length: number): Stored {
    const { storage } = this;
    const view = new type(
      storage.buffer,
      length === 0 ? 0 : storage.byteOffset + this.offset * itemSize(this.dtype),
      length,
    );
    // The pool takes a block back when its Storage dies, so the view must keep that alive.
    return storage.slot < 0 ? view : Object.defineProperty(view, OWNER, { value: storage });
  }

  #checkRange(dim: number, start: number, length: number): void {
    if (!(start >= 0 && length >= 0 && start + length <= this.shape[dim])) {
      this.#refuse(`give indices ${start} to ${start + length} of dim ${dim}`);
    }
  }

  #refuse(action: string): never {
    throw new ShardwiseError(
      'PLUGIN_CONTRACT',
      `a local ${this.dtype} array of shape ${show(this.shape)} cannot ${action}.`,
    );
  }

  /** @internal */
  [inspect.custom](): string {
    return `LocalArray ${this.dtype}${show(this.shape)} ${this.size <= 1000 ? show([...this.read()]) : ''}`;
  }
}
