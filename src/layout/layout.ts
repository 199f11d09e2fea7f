import { inspect } from 'node:util';
import { ShardwiseError, show, within } from '../errors.js';
import { MAX_DIMS } from '../limits.js';
import { checkCuts, type Cuts } from './cuts.js';
import type { Mesh } from './mesh.js';

/** What shards one dim: an axis, a list of axes (major first), or nothing. */
export type DimAxes = string | readonly string[] | null | undefined;

/** How values from several ranks are joined. */
export type ReduceOp = 'sum' | 'max' | 'min';

/** A pending reduction: the tensor's value is `op` over what the ranks along `axes` hold. */
export interface Pending {
  readonly op: ReduceOp;
  readonly axes: readonly string[];
}

export function checkReduceOp(op: unknown): void {
  if (op !== 'sum' && op !== 'max' && op !== 'min') {
    throw new ShardwiseError('INVALID_ARGUMENT', `the reduction is ${show(op)}. Use 'sum', 'max' or 'min'.`);
  }
}

/** Which box of a tensor each rank of a mesh holds. Make one with `mesh.layout`. */
export class Layout {
  /** Per dim, the axes that shard it, major first. */
  readonly dims: readonly (readonly string[])[];
  /** Per dim, the cuts that were chosen; undefined where they are the default. */
  readonly cuts: readonly (Cuts | undefined)[];
  /** The pending reduction, if any. */
  readonly partial: Pending | undefined;
  #key: string | undefined;

  /** @internal */
  constructor(
    readonly mesh: Mesh,
    dims: readonly (readonly string[])[],
    cuts: readonly (Cuts | undefined)[] = [],
    partial?: Pending,
  ) {
    if (dims.length > MAX_DIMS) {
      throw new ShardwiseError('TOO_LARGE', `the layout has ${dims.length} dims. A tensor has at most ${MAX_DIMS}.`);
    }
    mesh.checkAxes([...dims.flat(), ...(partial?.axes ?? [])]);
    this.dims = Object.freeze(dims.map((axes) => Object.freeze([...axes])));
    this.cuts = Object.freeze(dims.map((_, d) => cuts[d] && Object.freeze([...cuts[d]])));
    this.partial = partial?.axes.length
      ? Object.freeze({ op: partial.op, axes: Object.freeze([...partial.axes]) })
      : undefined;
  }

  /**
   * This layout with chosen shard sizes: shard i of `dim` covers `[cuts[i], cuts[i + 1])`.
   * @example mesh.layout('dp').withCuts(0, [0, 1, 7]) // 1 row and 6 rows
   */
  withCuts(dim: number, cuts: readonly number[]): Layout {
    return within('withCuts', () => {
      if (!Number.isInteger(dim) || dim < 0 || dim >= MAX_DIMS) {
        throw new ShardwiseError('LAYOUT', `dim is ${show(dim)}. Count it from the front, from 0 to ${MAX_DIMS - 1}.`);
      }
      const dims = Array.from({ length: Math.max(this.dims.length, dim + 1) }, (_, d) => this.dims[d] ?? []);
      checkCuts(cuts, this.mesh.sizeOf(dims[dim]));
      return new Layout(
        this.mesh,
        dims,
        dims.map((_, d) => (d === dim ? cuts : this.cuts[d])),
        this.partial,
      );
    });
  }

  /** This layout with a pending reduction: the value is `op` over what the ranks along `axes` hold. */
  withPartial(op: ReduceOp, axes: string | readonly string[]): Layout {
    return within('withPartial', () => {
      checkReduceOp(op);
      return new Layout(this.mesh, this.dims, this.cuts, { op, axes: this.mesh.listOf(axes) });
    });
  }

  /** @internal */
  get key(): string {
    return (this.#key ??= this.mesh.key + JSON.stringify([this.dims, this.cuts, this.partial]));
  }

  toString(): string {
    if (this.mesh.isStandalone) return 'standalone';
    const dims = this.dims.map((axes, d) => {
      const names = axes.length > 1 ? `[${axes.join(', ')}]` : (axes[0] ?? 'null');
      return this.cuts[d] ? `${names} cut at ${this.cuts[d].join(' ')}` : names;
    });
    const pending = this.partial ? `, partial ${this.partial.op} over ${this.partial.axes.join(', ')}` : '';
    return `(${dims.join(', ')}) on ${this.mesh}${pending}`;
  }

  /** @internal */
  [inspect.custom](): string {
    return `Layout ${this}`;
  }
}

export function checkLayout(layout: unknown): Layout {
  if (layout instanceof Layout) return layout;
  throw new ShardwiseError('LAYOUT', `layout is ${show(layout)}. Make one with mesh.layout(...).`);
}
