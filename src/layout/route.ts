/** The arithmetic of redistribution: what must be reduced, and which boxes then go from which rank to which. */
import { itemSize } from '../dtype.js';
import { intersect, type Box } from './box.js';
import { coarsened, defaultCuts, lengthsOf } from './cuts.js';
import type { ReduceOp } from './layout.js';
import type { Mesh } from './mesh.js';
import { range, sameItems, sizeOf } from './shape.js';
import { shardedAxes, type Dim, type Spec } from './spec.js';

/** The first leg: a reduce-scatter over `scatterAxes`, then an all-reduce of the smaller piece over `reduceAxes`. */
export interface Reduction {
  readonly op: ReduceOp;
  readonly scatterAxes: readonly string[];
  readonly reduceAxes: readonly string[];
  readonly result: Spec;
  readonly bytes: number;
}

/** A box, in global indices, that is sent to or received from a peer. */
export interface Piece {
  readonly peer: number;
  readonly box: Box;
}

/** One rank's share of a move. */
export interface Errand {
  readonly rank: number;
  readonly held: Box;
  readonly wanted: Box;
  /** What it has already of the box that it wants. */
  readonly own: Piece | undefined;
  /** Empty in an all-gather, which sends `own` to all. */
  readonly sends: readonly Piece[];
  /** In an all-gather, a piece from every member; otherwise only those that hold data and come from other ranks. */
  readonly receives: readonly Piece[];
}

/** A move remembers the errands of this many ranks, so that it never holds a table of all pairs. */
const REMEMBERED_ERRANDS = 16;

/** The second leg: every rank receives exactly the part of its new box that it lacks. */
export class Move {
  /** The axes across which data travels. */
  readonly axes: readonly string[];
  readonly kind: 'local' | 'allGather' | 'allToAll' | 'sendReceive';
  /** What all ranks together receive from other ranks. */
  readonly bytes: number;
  /** Axes that become partial. One rank along them takes each element; the others hold the identity. */
  readonly newlyPartial: readonly string[];
  readonly #crossesMeshes: boolean;
  readonly #sharded: readonly string[];
  readonly #errands: Errand[] = [];

  constructor(
    readonly from: Spec,
    readonly to: Spec,
  ) {
    this.#crossesMeshes = from.mesh.key !== to.mesh.key;
    this.#sharded = shardedAxes(from);
    this.newlyPartial = to.partial?.axes.filter((axis) => !from.partial?.axes.includes(axis)) ?? [];
    this.axes = this.#crossesMeshes
      ? this.#sharded
      : from.dims
          .flatMap((dim, d) => crossedAxes(from.mesh, dim, to.dims[d]))
          .filter((axis) => !this.newlyPartial.includes(axis));
    this.bytes = this.axes.length === 0 && !this.#crossesMeshes ? 0 : this.#lacking() * itemSize(to.heldDType);
    this.kind = this.#classify();
  }

  errandOf(rank: number): Errand {
    const slot = rank % REMEMBERED_ERRANDS;
    if (this.#errands[slot]?.rank === rank) return this.#errands[slot];
    const pieces = this.#receivedBy(rank);
    const travels = ({ peer, box }: Piece): boolean => peer !== rank && sizeOf(box.shape) > 0;
    return (this.#errands[slot] = {
      rank,
      held: this.from.boxOf(rank),
      wanted: this.to.boxOf(rank),
      own: pieces.find(({ peer }) => peer === rank),
      sends: this.kind === 'allGather' || this.kind === 'local' ? [] : this.#sentBy(rank).filter(travels),
      receives: this.kind === 'allGather' ? pieces : pieces.filter(travels),
    });
  }

  /** The elements that the ranks take, which is the tensor once per replica, less those that they have already. */
  #lacking(): number {
    const { from, to } = this;
    let elements = to.size * (to.mesh.size / to.mesh.sizeOf([...shardedAxes(to), ...this.newlyPartial]));
    for (let rank = 0; rank < Math.min(from.mesh.size, to.mesh.size); rank++) {
      if (this.#takesData(rank)) elements -= sizeOf(intersect(to.boxOf(rank), from.boxOf(rank)).shape);
    }
    return elements;
  }

  #classify(): Move['kind'] {
    if (this.bytes === 0) return 'local';
    if (this.#crossesMeshes) return 'sendReceive';
    const homes = this.axes.map((axis) =>
      [this.from, this.to].map(({ dims }) => dims.findIndex(({ axes }) => axes.includes(axis))),
    );
    if (homes.every(([, after]) => after < 0)) return 'allGather';
    return homes.some(([before, after]) => after >= 0 && after !== before) ? 'allToAll' : 'sendReceive';
  }

  /** The box whose data a rank must end up with; empty where it holds the identity alone. */
  #wanted(rank: number): Box {
    const box = this.to.boxOf(rank);
    return this.#takesData(rank) ? box : { offset: box.offset, shape: box.shape.map(() => 0) };
  }

  /** False for a rank that holds only the identity of a new partial. */
  #takesData(rank: number): boolean {
    if (this.newlyPartial.length === 0) return true;
    const replicated = this.newlyPartial.filter((axis) => this.#crossesMeshes || !this.#sharded.includes(axis));
    return this.to.mesh.indexOf(rank, replicated) === 0;
  }

  /** The ranks that `rank` draws on. Among replicas it picks those in line with itself, which spreads the load. */
  #sourcesOf(rank: number): number[] {
    return this.from.mesh.groupOf(rank % this.from.mesh.size, this.axes);
  }

  /** One piece per source, the rank's own and empty ones included. */
  #receivedBy(rank: number): Piece[] {
    if (rank >= this.to.mesh.size || (this.to.ndim === 0 && !this.#takesData(rank))) return [];
    const wanted = this.#wanted(rank);
    return this.#sourcesOf(rank).map((peer) => ({ peer, box: intersect(wanted, this.from.boxOf(peer)) }));
  }

  /** One piece per rank that draws on `rank`. */
  #sentBy(rank: number): Piece[] {
    const { mesh } = this.from;
    if (rank >= mesh.size) return [];
    const [held, first] = [this.from.boxOf(rank), mesh.firstOf(rank, this.axes)];
    const peers = this.#crossesMeshes
      ? range(this.to.mesh.size).filter(
          (peer) => mesh.firstOf(peer % mesh.size, this.axes) === first && this.#takesData(peer),
        )
      : this.#sourcesOf(rank);
    return peers.map((peer) => ({ peer, box: intersect(this.#wanted(peer), held) }));
  }

  /** What one rank receives from other ranks. */
  bytesFor(rank: number): number {
    let elements: number;
    if (this.newlyPartial.length > 0) {
      elements = this.#receivedBy(rank).reduce(
        (sum, { peer, box }) => sum + (peer === rank ? 0 : sizeOf(box.shape)),
        0,
      );
    } else {
      const wanted = this.to.boxOf(rank);
      elements =
        sizeOf(wanted.shape) -
        (rank < this.from.mesh.size ? sizeOf(intersect(wanted, this.from.boxOf(rank)).shape) : 0);
    }
    return elements * itemSize(this.to.heldDType);
  }
}

/** How a tensor gets from one spec to another. */
export interface Route {
  readonly from: Spec;
  readonly reduction: Reduction | undefined;
  readonly move: Move;
  /** What all ranks together receive from other ranks. */
  readonly bytes: number;
}

/** A standalone end counts as replicated on the other end's mesh. */
export function routeBetween(source: Spec, target: Spec): Route {
  const from = source.mesh.isStandalone ? source.with({ mesh: target.mesh }) : source;
  const to = target.mesh.isStandalone ? target.with({ mesh: source.mesh }) : target;
  const reduction = reductionFor(from, to);
  const move = new Move(reduction?.result ?? from, to);
  return { from, reduction, move, bytes: (reduction?.bytes ?? 0) + move.bytes };
}

/** The axes of `from` after the longest run of major axes on which both dims agree, cuts included. */
function crossedAxes(mesh: Mesh, from: Dim, to: Dim): readonly string[] {
  let shared = 0;
  for (let parts = 1; shared < from.axes.length && from.axes[shared] === to.axes[shared]; shared++) {
    parts *= mesh.shape[from.axes[shared]];
    if (!sameItems(coarsened(from.cuts, parts), coarsened(to.cuts, parts))) break;
  }
  return from.axes.slice(shared);
}

function reductionFor(from: Spec, to: Spec): Reduction | undefined {
  if (!from.partial) return undefined;
  const { mesh } = from;
  const { op } = from.partial;
  const sameMesh = mesh.key === to.mesh.key;
  const kept = from.partial.axes.filter((axis) => sameMesh && to.partial?.op === op && to.partial.axes.includes(axis));
  const reduced = from.partial.axes.filter((axis) => !kept.includes(axis));
  if (reduced.length === 0) return undefined;

  const sharded = shardedAxes(from);
  const dims = from.dims.map((dim, d): Dim => {
    if (!sameMesh) return dim;
    // Where the target only cuts the shard finer, reduce nothing but the piece that is wanted.
    const target = to.dims[d];
    const free = target.axes.slice(dim.axes.length).every((axis) => !sharded.includes(axis));
    if (free && crossedAxes(mesh, dim, target).length === 0) return target;
    const added = target.axes.filter((axis) => reduced.includes(axis));
    const parts = mesh.sizeOf(added);
    const finer = lengthsOf(dim.cuts).flatMap((length, i) =>
      defaultCuts(length, parts)
        .slice(1)
        .map((cut) => dim.cuts[i] + cut),
    );
    return { axes: [...dim.axes, ...added], cuts: [0, ...finer] };
  });
  const result = from.with({ dims, partial: { op, axes: kept } });
  const scatterAxes = shardedAxes(result).filter((axis) => reduced.includes(axis));
  const reduceAxes = reduced.filter((axis) => !scatterAxes.includes(axis));
  const pieces = (result.heldBytes / itemSize(result.heldDType)) * itemSize(from.heldDType);
  const bytes = pieces * (mesh.sizeOf(scatterAxes) - 1 + allReduceShare(mesh.sizeOf(reduceAxes)));
  return { op, scatterAxes, reduceAxes, result, bytes: Math.round(bytes) };
}

/** How many times its own array a rank receives in an all-reduce: a reduce-scatter, then an all-gather. */
export function allReduceShare(ranks: number): number {
  return (2 * (ranks - 1)) / ranks;
}
