import { inspect } from 'node:util';
import type { DType, Scalar, Values } from '../dtype.js';
import { ShardwiseError, show, within } from '../errors.js';
import { contiguousStrides, isContiguous, type Geometry } from '../layout/geometry.js';
import { checkLayout, type Layout } from '../layout/layout.js';
import { wrapDim } from '../layout/shape.js';
import { evenDim, lengthOf, Spec } from '../layout/spec.js';
import { LocalArray } from '../local/array.js';
import type { Dispatcher } from './dispatcher.js';
import { isPlainObject } from './entry.js';
import { claim, HOLLOW, Memory } from './memory.js';
import { checkNestable, nest, type Nested } from './nested.js';
import { printTensor } from './print.js';
import type { History } from './tape/history.js';
import type { BackwardOptions } from './tape/requests.js';

/** One rank's block of a tensor. */
export interface Shard {
  readonly rank: number;
  /** The global index of its first element. */
  readonly offset: number[];
  readonly shape: number[];
  /** A standalone copy of what the rank holds; for a partial tensor, its term. */
  readonly local: Tensor;
}

/** One global value, of which each rank of a mesh holds a block. */
export class Tensor {
  /** @internal */
  disposed: boolean = false;
  /** @internal */
  history: History | undefined = undefined;

  /** @internal */
  constructor(
    /** @internal */
    readonly dispatcher: Dispatcher,
    /** @internal */
    public memory: Memory,
    /** @internal */
    public spec: Spec,
    /** @internal One per held rank. */
    public locals: readonly LocalArray[],
    /** @internal Where the standalone tensor's elements would lie; undefined if it would be all of its storage. */
    public place: Geometry | undefined,
  ) {
    memory.users++;
  }

  /** @internal A tensor that owns these arrays; with `origin`, a tracked copy. */
  static owning(
    dispatcher: Dispatcher,
    spec: Spec,
    arrays: LocalArray[],
    origin?: Memory['origin'],
    place?: Geometry,
  ): Tensor {
    return new Tensor(dispatcher, new Memory(spec, claim(arrays), origin), spec, arrays, place);
  }

  /** The global lengths. */
  get shape(): number[] {
    return this.spec.shape.slice();
  }

  get ndim(): number {
    return this.spec.ndim;
  }

  get dtype(): DType {
    return this.spec.dtype;
  }

  /** Has one entry per dim. A standalone tensor's is on a mesh without axes. */
  get layout(): Layout {
    this.#catchUp();
    return this.spec.layout;
  }

  /** Whether gradients flow back to it. Set it on a float tensor to make that a leaf. */
  get requiresGrad(): boolean {
    return this.dispatcher.tape.edgeOf(this) !== undefined;
  }

  set requiresGrad(wanted: boolean) {
    within('requiresGrad', () => this.dispatcher.requests.setRequiresGrad(this, wanted));
  }

  /** Sets {@link requiresGrad} and returns this tensor. */
  requiresGrad_(wanted: boolean = true): this {
    this.requiresGrad = wanted;
    return this;
  }

  /** False if it was computed from tensors that require gradients. */
  get isLeaf(): boolean {
    const edge = this.dispatcher.tape.edgeOf(this);
    return edge === undefined || edge.node === this.history!.leaf;
  }

  /**
   * A leaf's accumulated gradient, in the leaf's layout; null before the first. Set it to null to start again. The first
   * read after a backward pass reduces the gradients of all leaves, so it is collective.
   */
  get grad(): Tensor | null {
    const leaf = this.history?.leaf;
    return (leaf && within('grad', () => this.dispatcher.tape.leaves.read(leaf))) ?? null;
  }

  set grad(value: Tensor | null | undefined) {
    within('grad', () => this.dispatcher.requests.setGrad(this, value));
  }

  /** Adds to the `grad` of each leaf that it depends on. Unless it has one element, pass its own gradient. Collective. */
  backward(options?: BackwardOptions): void;
  backward(gradient: Tensor | null | undefined, options?: BackwardOptions): void;
  backward(first?: Tensor | BackwardOptions | null, second?: BackwardOptions): void {
    const [gradient, options] = second === undefined && isPlainObject(first) ? [undefined, first] : [first, second];
    within('backward', () => this.dispatcher.requests.backward(this, gradient, options ?? {}));
  }

  /** The same elements, shared, through which no gradient flows. */
  detach(): Tensor {
    const { dispatcher, memory, spec, locals, place } = within('detach', () => this.ready());
    return new Tensor(dispatcher, memory, spec, locals, place);
  }

  /** The global lengths, or that of one dim. */
  size(): number[];
  size(dim: number): number;
  size(dim?: number): number[] | number {
    return this.#along('size', this.spec.shape, dim);
  }

  /** The global number of elements. */
  numel(): number {
    return this.spec.size;
  }

  /** Whether the standalone tensor would be contiguous; the mesh makes no difference. */
  isContiguous(): boolean {
    return this.place === undefined || isContiguous(this.place);
  }

  /** The strides that the standalone tensor would have, in elements. */
  stride(): number[];
  stride(dim: number): number;
  stride(dim?: number): number[] | number {
    return this.#along('stride', this.geometry.strides, dim);
  }

  /** Where the standalone tensor would start in its storage, in elements. */
  storageOffset(): number {
    return this.geometry.offset;
  }

  /** Whether the standalone tensors would be views of one storage; the mesh makes no difference. */
  sharesStorage(other: Tensor): boolean {
    if (other instanceof Tensor) return this.memory.base === other.memory.base;
    throw new ShardwiseError('INVALID_ARGUMENT', `other is ${show(other)}. Pass a tensor.`, { op: 'sharesStorage' });
  }

  /** A copy in another layout, on any mesh. Each rank receives only what it lacks. Collective. */
  redistribute(layout: Layout): Tensor {
    return within('redistribute', () =>
      this.copyAs('redistribute', Spec.of(this.spec.shape, this.dtype, checkLayout(layout))),
    );
  }

  /** A copy with the default cuts. Collective. */
  rebalance(): Tensor {
    return within('rebalance', () => {
      const { mesh, dims } = this.ready().spec;
      return this.copyAs(
        'rebalance',
        this.spec.with({ dims: dims.map((dim) => evenDim(mesh, dim.axes, lengthOf(dim))) }),
      );
    });
  }

  /** The gathered value, as a standalone copy. Collective. */
  full(): Tensor {
    return within('full', () => this.resolve('full').copyAs('full', Spec.of(this.spec.shape, this.dtype)));
  }

  /** The global value, flat: a `BigInt64Array` for int64, a `Float32Array` for the 16-bit floats. Collective. */
  data(): Values {
    return within('data', () => this.#gather('data').read());
  }

  /** The global value as nested arrays: of bigints for int64, of booleans for bool. Collective. */
  toArray(): Nested {
    return within('toArray', () => {
      checkNestable(this.spec.shape);
      return nest(this.#gather('toArray').read(), this.spec.shape, this.dtype);
    });
  }

  /** The value of a tensor with one element. Collective. */
  item(): Scalar {
    return within('item', () => {
      if (this.spec.size === 1) return this.#gather('item').item();
      throw new ShardwiseError(
        'SHAPE',
        `the shape is ${show(this.spec.shape)}, which is not one element. Use toArray() or data().`,
      );
    });
  }

  /** The blocks that this process holds: every rank's when embedded, and its own under MPI. Does not communicate. */
  shards(): Shard[] {
    const { spec, locals, dispatcher } = within('shards', () => this.ready());
    return dispatcher.mover.lockstep.ranksOf(spec.mesh).map((rank, i) => {
      const { offset, shape } = spec.boxOf(rank);
      const local = Tensor.owning(dispatcher, Spec.of(shape, locals[i].dtype), [locals[i].clone()]);
      return { rank, offset: [...offset], shape: [...shape], local };
    });
  }

  /** Frees the tensor's memory for reuse as soon as its views are disposed of too. Using it afterwards throws. */
  dispose(): void {
    if (this.disposed) return;
    this.disposed = true;
    if (--this.memory.users === 0) for (const { storage } of this.memory.arrays) storage.device.release(storage);
  }

  [Symbol.dispose](): void {
    this.dispose();
  }

  toString(): string {
    return printTensor(this);
  }

  /** @internal */
  [inspect.custom](_depth?: number, options?: { brief?: boolean }): string {
    return options?.brief ? `Tensor ${this.spec}` : this.toString();
  }

  /** @internal Without this, `loss < 0.1` would compare with NaN and be false whatever the loss, and `sum += loss` would make a text. */
  [Symbol.toPrimitive](hint: string): string {
    if (hint === 'string') return this.toString();
    throw new ShardwiseError(
      'INVALID_ARGUMENT',
      `Tensor ${this.spec} is used as a number. Take its item(), or use an op such as lt or add. String(x) prints it.`,
    );
  }

  /** @internal Reading the value is collective, which a logger must not be by accident. */
  toJSON(): never {
    throw new ShardwiseError('INVALID_ARGUMENT', `Tensor ${this.spec} is no JSON. Take its item() or toArray().`);
  }

  /** @internal */
  get geometry(): Geometry {
    return this.place ?? { shape: this.spec.shape, strides: contiguousStrides(this.spec.shape), offset: 0 };
  }

  /** @internal Whether this is a tracked copy whose base has been written since. */
  get isStale(): boolean {
    return this.memory.version !== this.memory.base.version;
  }

  /** @internal Every read of the elements starts here. */
  ready(): this {
    if (this.disposed) {
      throw this.memory === HOLLOW
        ? new ShardwiseError(
            'PLUGIN_CONTRACT',
            `a vjp read the elements of ${this.spec}, which its op did not keep. Name it in saves.`,
          )
        : new ShardwiseError('DISPOSED', 'the tensor was disposed of. Dispose of it after its last use.');
    }
    if (this.isStale) {
      throw new ShardwiseError(
        'TRACKED_COPY',
        `this view is out of date: ${this.memory.origin!.op} had to move data, so it is a copy, and its base was written since. Take the view again.`,
      );
    }
    this.memory.supply?.load();
    if (this.spec.partial !== undefined) this.#catchUp();
    return this;
  }

  /** @internal Does a pending reduction, for this tensor and all that share its memory. */
  resolve(op: string): this {
    if (!this.ready().spec.partial) return this;
    const { memory, dispatcher } = this;
    dispatcher.mover.lockstep.requireEveryProcess('a pending reduction');
    const spec = memory.spec.resolved();
    memory.arrays = claim(dispatcher.mover.copy(op, memory.arrays, memory.spec, spec));
    memory.spec = spec;
    return this.ready();
  }

  /** @internal */
  copyAs(op: string, spec: Spec, origin?: Memory['origin']): Tensor {
    const arrays = this.dispatcher.mover.copy(op, this.ready().locals, this.spec, spec);
    const copy = Tensor.owning(this.dispatcher, spec, arrays, origin, origin && this.geometry);
    if (this.history) this.dispatcher.tape.follow(this, copy);
    return copy;
  }

  /** @internal Turns into `other`, which must not be used again. */
  become(other: Tensor): this {
    const { origin } = other.memory;
    const alone = origin && this.memory === this.memory.base && this.memory.users === 1 && this.memory.copies === 1;
    this.memory.users--;
    ({ memory: this.memory, spec: this.spec, locals: this.locals, place: this.place } = other);
    // With no other view to keep in step, a copy needs no tracking.
    if (alone && this.isContiguous() && this.spec.size === origin.memory.spec.size) {
      this.memory = new Memory(other.memory.spec, other.memory.arrays);
      this.memory.users = 1;
      this.place = undefined;
    }
    return this;
  }

  #along(op: string, perDim: readonly number[], dim: number | undefined): number[] | number {
    if (dim === undefined) return perDim.slice();
    if (this.ndim > 0) return perDim[within(op, () => wrapDim(dim, this.ndim))];
    throw new ShardwiseError('OUT_OF_RANGE', `dim is ${show(dim)}, but the tensor has no dims. Leave it out.`, { op });
  }

  /** Follows a reduction that was done through another view. */
  #catchUp(): void {
    const { spec, arrays } = this.memory;
    if (this.spec.partial === undefined || spec.partial !== undefined) return;
    this.spec = this.spec.resolved();
    this.locals = this.locals.map(
      ({ shape, strides, offset }, i) => new LocalArray(arrays[i].storage, spec.dtype, shape, strides, offset),
    );
  }

  #gather(op: string): LocalArray {
    const { mover } = this.resolve(op).dispatcher;
    const whole = Spec.of(this.spec.shape, this.dtype);
    mover.checkFits(whole);
    return mover.borrow(op, this.locals, this.spec, whole)[0];
  }
}
