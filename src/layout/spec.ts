import { inspect } from 'node:util';
import { checkDType, isFloat, itemSize, widened, type DType } from '../dtype.js';
import { ShardwiseError, show } from '../errors.js';
import type { Box } from './box.js';
import { areDefault, checkCuts, defaultCuts, lengthsOf, type Cuts } from './cuts.js';
import { checkReduceOp, Layout, type Pending } from './layout.js';
import { Mesh } from './mesh.js';
import { checkShape, sameItems, sizeOf, type Shape } from './shape.js';

/** One dim of a spec: the axes that shard it, major first, and one more cut than it has shards. */
export interface Dim {
  readonly axes: readonly string[];
  readonly cuts: Cuts;
}

/** The length, in a spec's shape, of a dim that only the data decides. */
export const DYNAMIC = -1;

/** A dim that every rank holds whole. */
export function wholeDim(length: number): Dim {
  return { axes: [], cuts: [0, length] };
}

/** An output dim whose length only the data decides. With `axes`, the ranks' pieces lie end to end. */
export function dynamicDim(axes: readonly string[] = []): Dim {
  return { axes, cuts: [] };
}

/** A dim with the default cuts. */
export function evenDim(mesh: Mesh, axes: readonly string[], length: number): Dim {
  return { axes, cuts: defaultCuts(length, mesh.sizeOf(axes)) };
}

/** A dim's global length, or -1 if only the data decides it. */
export function lengthOf({ cuts }: Dim): number {
  return cuts.length === 0 ? DYNAMIC : cuts[cuts.length - 1];
}

export function sameDim(a: Dim, b: Dim): boolean {
  return sameItems(a.axes, b.axes) && sameItems(a.cuts, b.cuts);
}

/** The fields of a spec. A rule may return these in place of a {@link Spec}, as in `{ ...input, dtype: 'int64' }`. */
export interface SpecFields {
  readonly mesh: Mesh;
  readonly dtype: DType;
  readonly dims: readonly Dim[];
  readonly partial?: Pending | undefined;
  /**
   * Holds the terms of a pending sum of float32 or bfloat16 in float64, since a term may be far larger than the sum. It
   * is dropped from any other spec.
   */
  readonly wide?: boolean | undefined;
  /**
   * Set for an input that was passed as a plain number, bigint or boolean. It is `'extreme'` if it is NaN or infinite, or
   * would become infinite or zero in float32. Any other is a `'fraction'` if its size is below 1, and else `'finite'`.
   */
  readonly scalar?: 'zero' | 'fraction' | 'finite' | 'extreme' | undefined;
}

/** The axes that shard any dim of a spec. */
export function shardedAxes({ dims }: SpecFields): string[] {
  const axes: string[] = [];
  for (const dim of dims) axes.push(...dim.axes);
  return axes;
}

/** The latest spec made on each of a few layouts. A loop then finds its spec again, with the key already built. */
const latest = new Map<Layout | undefined, Spec>();
const REMEMBERED_LAYOUTS = 64;

/** All that a layout rule knows of a tensor. */
export class Spec implements SpecFields {
  readonly mesh: Mesh;
  readonly dtype: DType;
  readonly dims: readonly Dim[];
  readonly partial: Pending | undefined;
  readonly wide: boolean;
  readonly scalar: SpecFields['scalar'];
  // Private, so that a spread copy cannot carry stale ones.
  readonly #shape: Shape;
  readonly #isDynamic: boolean;
  #key: string | undefined;
  #layout: Layout | undefined;
  #resolved: Spec | undefined;
  #largestShard: number | undefined;

  private constructor({ mesh, dtype, dims, partial, wide, scalar }: SpecFields) {
    this.mesh = mesh;
    this.dtype = dtype;
    this.dims = dims;
    this.partial = partial?.axes.length
      ? { op: partial.op, axes: mesh.axes.filter((axis) => partial.axes.includes(axis)) }
      : undefined;
    this.wide = wide === true && this.partial?.op === 'sum' && (dtype === 'float32' || dtype === 'bfloat16');
    this.scalar = dims.length === 0 ? scalar : undefined;
    this.#shape = dims.map(lengthOf);
    this.#isDynamic = this.#shape.includes(DYNAMIC);
  }

  /** The spec of a tensor with this shape and layout; standalone without one. */
  static of(shape: Shape, dtype: DType, layout?: Layout): Spec {
    checkShape(shape);
    const known = latest.get(layout);
    if (known?.dtype === dtype && sameItems(known.shape, shape)) return known;
    if (latest.size === REMEMBERED_LAYOUTS) latest.clear();
    const spec = Spec.laidOut(shape, dtype, layout);
    latest.set(layout, spec);
    return spec;
  }

  private static laidOut(shape: Shape, dtype: DType, layout: Layout | undefined): Spec {
    if (!layout) return new Spec({ mesh: Mesh.standalone, dtype, dims: shape.map(wholeDim) });
    const { mesh, partial } = layout;
    if (layout.dims.length > shape.length && !mesh.isStandalone) {
      throw new ShardwiseError(
        'LAYOUT',
        `layout ${layout} has ${layout.dims.length} dims, but the shape is ${show(shape)}. Give it ${shape.length} at most.`,
      );
    }
    const dims = shape.map((length, d): Dim => {
      // Copied, since frozen arrays would slow down every function that reads a dim.
      const axes = d < layout.dims.length ? [...layout.dims[d]] : [];
      const cuts = layout.cuts[d];
      if (!cuts) return evenDim(mesh, axes, length);
      if (cuts.at(-1) === length) return { axes, cuts: [...cuts] };
      throw new ShardwiseError(
        'LAYOUT',
        `the cuts of dim ${d} are ${show(cuts)}, but its length is ${length}. End them at ${length}.`,
      );
    });
    return new Spec({ mesh, dtype, dims, partial });
  }

  /** A spec from its fields, which it checks. */
  static checked(fields: SpecFields): Spec {
    if (
      !(fields?.mesh instanceof Mesh) ||
      !Array.isArray(fields.dims) ||
      !fields.dims.every((dim) => dim?.axes && dim.cuts)
    ) {
      throw new ShardwiseError(
        'LAYOUT',
        `${show(fields)} is not a spec. Give it a mesh, a dtype and dims of { axes, cuts }.`,
      );
    }
    const { mesh, dims, partial }: SpecFields = fields;
    checkDType(fields.dtype);
    if (partial) checkReduceOp(partial.op);
    mesh.checkAxes(shardedAxes(fields).concat(partial?.axes ?? []));
    const spec = fields instanceof Spec ? fields : new Spec(fields);
    checkShape(spec.shape.filter((_, d) => dims[d].cuts.length > 0));
    if (spec.isDynamic) checkShape(dims.map(() => 1));
    for (const { axes, cuts } of dims) if (cuts.length > 0) checkCuts(cuts, mesh.sizeOf(axes));
    return spec;
  }

  /** The global lengths. */
  get shape(): Shape {
    return this.#shape;
  }

  get ndim(): number {
    return this.dims.length;
  }

  /** The global number of elements. */
  get size(): number {
    return sizeOf(this.#shape);
  }

  /** This spec with some fields replaced. */
  with(changes: Partial<SpecFields>): Spec {
    const { mesh, dtype, dims, partial, wide, scalar } = this;
    return new Spec({ mesh, dtype, dims, partial, wide, scalar, ...changes });
  }

  /** This spec with the given dims whole on every rank; all dims if none is given. */
  unsharded(dims?: readonly number[]): Spec {
    return this.with({ dims: this.dims.map((dim, d) => (!dims || dims.includes(d) ? wholeDim(lengthOf(dim)) : dim)) });
  }

  /** The block that a rank holds. */
  boxOf(rank: number): Box {
    const offset: number[] = [];
    const shape: number[] = [];
    for (let d = 0; d < this.dims.length; d++) {
      const { axes, cuts } = this.dims[d];
      const shard = axes.length === 0 ? 0 : this.mesh.indexOf(rank, axes);
      offset.push(cuts.length === 0 ? 0 : cuts[shard]);
      shape.push(cuts.length === 0 ? DYNAMIC : cuts[shard + 1] - cuts[shard]);
    }
    return { offset, shape };
  }

  /** The layout that gives this spec. */
  get layout(): Layout {
    const chosen = ({ cuts }: Dim): Cuts | undefined => (cuts.length === 0 || areDefault(cuts) ? undefined : cuts);
    return (this.#layout ??= new Layout(
      this.mesh,
      this.dims.map(({ axes }) => axes),
      this.dims.map(chosen),
      this.partial,
    ));
  }

  /** @internal */
  get isDynamic(): boolean {
    return this.#isDynamic;
  }

  /** @internal The dtype of the shards. Terms of a 16-bit sum are held in float32 at least, so that it is rounded once. */
  get heldDType(): DType {
    return this.wide ? 'float64' : this.partial?.op === 'sum' ? widened(this.dtype) : this.dtype;
  }

  /** The number of elements in the largest shard. */
  get largestShard(): number {
    return (this.#largestShard ??= sizeOf(
      this.dims.map(({ cuts }) => lengthsOf(cuts).reduce((a, b) => Math.max(a, b), 0)),
    ));
  }

  /** The bytes that all ranks hold together. */
  get heldBytes(): number {
    return this.size * (this.mesh.size / this.mesh.sizeOf(shardedAxes(this))) * itemSize(this.heldDType);
  }

  /** This spec with its pending reduction done. */
  resolved(): Spec {
    return this.partial ? (this.#resolved ??= this.with({ partial: undefined })) : this;
  }

  /** Equal for equal specs. */
  get key(): string {
    if (this.#key !== undefined) return this.#key;
    const { mesh, dims, partial } = this;
    let key = `${mesh.key} ${this.dtype} ${this.scalar ?? ''}`;
    for (let d = 0; d < dims.length; d++) {
      const { axes, cuts } = dims[d];
      key += axes.length === 0 ? ` ${this.#shape[d]}` : ` ${mesh.keyOf(axes)}@${cuts.join()}`;
    }
    return (this.#key = partial ? `${key} ${partial.op} ${this.heldDType} ${mesh.keyOf(partial.axes)}` : key);
  }

  toString(): string {
    return `${this.dtype}[${this.shape.map((length) => (length === DYNAMIC ? '?' : length)).join(', ')}] ${this.layout}`;
  }

  /** @internal */
  [inspect.custom](): string {
    return `Spec ${this}`;
  }
}

/** Whether a value is a sum of terms that would round. */
export function isFloatSum(spec: Spec | null): boolean {
  return spec?.partial?.op === 'sum' && isFloat(spec.dtype);
}
