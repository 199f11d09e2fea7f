import { inspect } from 'node:util';
import { ShardwiseError, show, within } from '../errors.js';
import { MAX_RANKS } from '../limits.js';
import { Layout, type DimAxes } from './layout.js';

/** Ranks arranged along named axes, row-major. Meshes with the same axes and sizes are the same mesh. */
export class Mesh {
  /** @internal The mesh of a standalone tensor: one rank, which every process holds. */
  static readonly standalone: Mesh = new Mesh({});

  /** The axis names, major first. */
  readonly axes: readonly string[];
  /** The size of each axis. */
  readonly shape: Readonly<Record<string, number>>;
  /** The number of ranks. */
  readonly size: number;
  /** @internal */
  readonly key: string;
  readonly #strides = new Map<string, number>();

  private constructor(sizes: Readonly<Record<string, number>>) {
    this.shape = Object.freeze({ ...sizes });
    this.axes = Object.freeze(Object.keys(sizes));
    this.size = 1;
    for (const axis of this.axes.toReversed()) {
      this.#strides.set(axis, this.size);
      this.size *= sizes[axis];
    }
    this.key = JSON.stringify(this.shape);
  }

  /** @internal */
  static of(sizes: Readonly<Record<string, number>>): Mesh {
    const entries = typeof sizes === 'object' && sizes !== null && !Array.isArray(sizes) ? Object.entries(sizes) : [];
    if (entries.length === 0) {
      throw new ShardwiseError('LAYOUT', `the axes are ${show(sizes)}. Name at least one, as in { dp: 2, mp: 4 }.`);
    }
    for (const [axis, size] of entries) {
      // JavaScript would move a key such as "0" to the front, and so reorder the axes.
      if (/^\d*$/.test(axis)) {
        throw new ShardwiseError('LAYOUT', `an axis is named ${show(axis)}. Use a word, such as 'dp'.`);
      }
      if (!Number.isInteger(size) || size < 1) {
        throw new ShardwiseError('LAYOUT', `axis ${show(axis)} has size ${show(size)}. Use a whole number, 1 or more.`);
      }
    }
    const mesh = new Mesh(sizes);
    if (mesh.size <= MAX_RANKS) return mesh;
    throw new ShardwiseError('TOO_LARGE', `${mesh} has ${mesh.size} ranks. A mesh has at most ${MAX_RANKS}.`);
  }

  /**
   * Per tensor dim: an axis, a list of axes (major first) or `null`. Missing trailing dims are `null`.
   * @example mesh.layout('dp', ['cp', 'mp'])
   */
  layout(...dims: DimAxes[]): Layout {
    return within(
      'layout',
      () =>
        new Layout(
          this,
          dims.map((axes) => (axes === null || axes === undefined ? [] : [axes].flat())),
        ),
    );
  }

  /** Whether this is the mesh of standalone tensors, which has no axes. */
  get isStandalone(): boolean {
    return this.axes.length === 0;
  }

  /** The number of ranks along some axes. */
  sizeOf(axes: readonly string[]): number {
    let size = 1;
    for (let i = 0; i < axes.length; i++) size *= this.shape[axes[i]];
    return size;
  }

  /** A rank's position along some axes, major first: the number of its shard on a dim that they shard. */
  indexOf(rank: number, axes: readonly string[]): number {
    let index = 0;
    for (let i = 0; i < axes.length; i++) {
      const axis = axes[i];
      index = index * this.shape[axis] + (Math.floor(rank / this.#strides.get(axis)!) % this.shape[axis]);
    }
    return index;
  }

  /** @internal The first of the ranks that differ from `rank` only along `axes`. */
  firstOf(rank: number, axes: readonly string[]): number {
    let first = rank;
    for (let i = 0; i < axes.length; i++) {
      const stride = this.#strides.get(axes[i])!;
      first -= (Math.floor(rank / stride) % this.shape[axes[i]]) * stride;
    }
    return first;
  }

  /** @internal Equal for equal lists of axes, whatever characters their names hold. */
  keyOf(axes: readonly string[]): string {
    let key = '';
    for (let i = 0; i < axes.length; i++) key += `.${this.axes.indexOf(axes[i])}`;
    return key;
  }

  /** @internal The ranks that differ from `rank` only along `axes`, in the order of {@link indexOf}. */
  groupOf(rank: number, axes: readonly string[]): number[] {
    let members = [this.firstOf(rank, axes)];
    for (const axis of axes) {
      const outer = members;
      const stride = this.#strides.get(axis)!;
      members = [];
      for (const member of outer) for (let i = 0; i < this.shape[axis]; i++) members.push(member + i * stride);
    }
    return members;
  }

  /** @internal Refuses anything but a list of distinct axes of this mesh. */
  checkAxes(axes: readonly string[]): void {
    if (!Array.isArray(axes)) throw new ShardwiseError('LAYOUT', `axes is ${show(axes)}. Pass a list of axis names.`);
    for (let i = 0; i < axes.length; i++) {
      if (!this.#strides.has(axes[i])) {
        throw new ShardwiseError('LAYOUT', `${this} has no axis ${show(axes[i])}. Use one of ${show(this.axes)}.`);
      }
      if (axes.indexOf(axes[i]) < i) {
        throw new ShardwiseError('LAYOUT', `axis ${show(axes[i])} is used twice. Give each axis one use at most.`);
      }
    }
  }

  toString(): string {
    return this.isStandalone ? 'standalone' : `{${this.axes.map((axis) => `${axis}: ${this.shape[axis]}`).join(', ')}}`;
  }

  /** @internal */
  [inspect.custom](): string {
    return `Mesh ${this}`;
  }
}
