import { inspect } from 'node:util';
import { ShardwiseError, show, within } from '../errors.js';
import { MAX_RANKS } from '../limits.js';
import { Layout, type DimAxes } from './layout.js';
import { range } from './shape.js';

/** Where a sub-mesh lies in the mesh that `sw.mesh` made. */
interface Part {
  readonly whole: Mesh;
  /** Its ranks' numbers there, ascending. */
  readonly ranks: readonly number[];
}

/** Ranks arranged along named axes, row-major. Meshes with the same axes, sizes and ranks are the same mesh. */
export class Mesh {
  /** @internal The mesh of a standalone tensor: one rank, which every process holds. */
  static readonly standalone: Mesh = new Mesh({});

  /** The axis names, major first. */
  readonly axes: readonly string[];
  /** The size of each axis. */
  readonly shape: Readonly<Record<string, number>>;
  /** The number of ranks. */
  readonly size: number;
  /** Equal for the same mesh, and for no other. */
  readonly key: string;
  /** Whether this is the mesh of standalone tensors. */
  readonly isStandalone: boolean;
  /** @internal Undefined unless this is a sub-mesh. */
  readonly part: Part | undefined;
  /** @internal Equal for meshes of the same ranks, and empty for one that has them all. */
  readonly ranksKey: string;
  readonly #strides = new Map<string, number>();
  readonly #numbers: ReadonlyMap<number, number> | undefined;

  private constructor(sizes: Readonly<Record<string, number>>, part?: Part) {
    this.shape = Object.freeze({ ...sizes });
    this.axes = Object.freeze(Object.keys(sizes));
    this.size = 1;
    for (const axis of this.axes.toReversed()) {
      this.#strides.set(axis, this.size);
      this.size *= sizes[axis];
    }
    this.part = part;
    this.isStandalone = this.axes.length === 0 && !part;
    this.ranksKey = part && this.size < part.whole.size ? part.ranks.join() : '';
    this.key = JSON.stringify(this.shape) + (part ? `${this.ranksKey}/${part.whole.size}` : '');
    this.#numbers = part && new Map(part.ranks.map((global, rank) => [global, rank]));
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
          dims.map((axes) => (axes === null || axes === undefined ? [] : this.listOf(axes))),
        ),
    );
  }

  /**
   * The ranks at one position on each given axis, as a mesh of the other axes. It numbers its own ranks from 0.
   * @example sw.mesh({ pp: 2, dp: 4 }).slice({ pp: 1 }) // {dp: 4} of ranks 4 to 7
   */
  slice(positions: Readonly<Record<string, number>>): Mesh {
    return within('slice', () => {
      const fixed = typeof positions === 'object' && positions !== null ? Object.keys(positions) : [];
      if (fixed.length === 0) {
        throw new ShardwiseError('LAYOUT', `positions is ${show(positions)}. Name an axis, as in { pp: 1 }.`);
      }
      this.checkAxes(fixed);
      let first = 0;
      for (const axis of fixed) {
        const at = positions[axis];
        if (!Number.isInteger(at) || at < 0 || at >= this.shape[axis]) {
          throw new ShardwiseError(
            'LAYOUT',
            `${axis} is ${show(at)}. Pass a whole number from 0 to ${this.shape[axis] - 1}.`,
          );
        }
        first += at * this.#strides.get(axis)!;
      }
      const free = this.axes.filter((axis) => !fixed.includes(axis));
      const ranks = this.groupOf(first, free).map((rank) => this.globalRank(rank));
      return new Mesh(Object.fromEntries(free.map((axis) => [axis, this.shape[axis]])), { whole: this.whole, ranks });
    });
  }

  /** @internal The mesh that this was sliced from, through any number of slices; or this one. */
  get whole(): Mesh {
    return this.part?.whole ?? this;
  }

  /** @internal A rank's number in {@link whole}. */
  globalRank(rank: number): number {
    return this.part ? this.part.ranks[rank] : rank;
  }

  /** @internal The rank that has this number in {@link whole}, or -1 if it is outside. */
  rankOf(global: number): number {
    return this.#numbers ? (this.#numbers.get(global) ?? -1) : global < this.size ? global : -1;
  }

  /** @internal A mesh that has the ranks of both, and no others. */
  joinedWith(other: Mesh): Mesh {
    if (this.key === other.key) return this;
    const larger = this.size > other.size ? this : other;
    if (!this.part && !other.part) return larger;
    const all = [this, other].flatMap((mesh) => range(mesh.size).map((rank) => mesh.globalRank(rank)));
    const ranks = [...new Set(all)].sort((a, b) => a - b);
    if (ranks.length === larger.size) return larger;
    return new Mesh({ rank: ranks.length }, { whole: this.whole.joinedWith(other.whole), ranks });
  }

  /** The number of ranks along some axes. */
  sizeOf(axes: readonly string[]): number {
    this.checkAxes(axes);
    let size = 1;
    for (let i = 0; i < axes.length; i++) size *= this.shape[axes[i]];
    return size;
  }

  /** A rank's position along some axes, major first: the number of its shard on a dim that they shard. */
  indexOf(rank: number, axes: readonly string[]): number {
    this.checkAxes(axes);
    if (!Number.isInteger(rank))
      throw new ShardwiseError('INVALID_ARGUMENT', `rank is ${show(rank)}. Pass a whole number.`);
    return this.shardOf(rank, axes);
  }

  /** @internal As {@link indexOf}, for arguments that are known to be right. */
  shardOf(rank: number, axes: readonly string[]): number {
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

  /** The ranks that differ from `rank` only along `axes`, in the order of {@link indexOf}. */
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

  /** @internal One axis or several, as a checked list. */
  listOf(axes: string | readonly string[]): readonly string[] {
    const list = typeof axes === 'string' ? [axes] : axes;
    this.checkAxes(list);
    return list;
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
    if (this.isStandalone) return 'standalone';
    const axes = `{${this.axes.map((axis) => `${axis}: ${this.shape[axis]}`).join(', ')}}`;
    if (!this.part) return axes;
    const { ranks } = this.part;
    const listed = ranks.length > 8 ? [...ranks.slice(0, 6), '...', ranks.at(-1)] : ranks;
    return `${axes} of rank${ranks.length > 1 ? 's' : ''} ${listed.join(', ')}`;
  }

  /** @internal */
  [inspect.custom](): string {
    return `Mesh ${this}`;
  }
}
