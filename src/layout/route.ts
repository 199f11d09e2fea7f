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
  /** False for a rank that only the source's mesh has. */
  readonly isTarget: boolean;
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
  /** The ranks of both meshes. Errands and peers go by their numbers in it. */
  readonly mesh: Mesh;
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
    this.mesh = from.mesh.joinedWith(to.mesh);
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
      held: this.#boxIn(this.from, rank),
      wanted: this.#boxIn(this.to, rank),
      isTarget: this.rankIn(this.to, rank) >= 0,
      own: pieces.find(({ peer }) => peer === rank),
      sends: this.kind === 'allGather' || this.kind === 'local' ? [] : this.#sentBy(rank).filter(travels),
      receives: this.kind === 'allGather' ? pieces : pieces.filter(travels),
    });
  }

  /** A rank's number on the mesh of one end, or -1 if that mesh lacks it. */
  rankIn({ mesh }: Spec, rank: number): number {
    return mesh.rankOf(this.mesh.globalRank(rank));
  }

  /** Empty for a rank that this end's mesh lacks, unless the tensor is 0-d. */
  #boxIn(end: Spec, rank: number): Box {
    const own = this.rankIn(end, rank);
    return own < 0 ? { offset: end.shape.map(() => 0), shape: end.shape.map(() => 0) } : end.boxOf(own);
  }

  /** How much of its new box a rank has already. */
  #kept(rank: number): number {
    const [source, target] = [this.rankIn(this.from, rank), this.rankIn(this.to, rank)];
    if (source < 0 || target < 0) return 0;
    // This runs for every rank of the mesh, so it makes no boxes.
    let kept = 1;
    for (let d = 0; d < this.to.ndim; d++) {
      const held = this.from.dims[d];
      const wanted = this.to.dims[d];
      const i = this.from.mesh.shardOf(source, held.axes);
      const j = this.to.mesh.shardOf(target, wanted.axes);
      kept *= Math.max(0, Math.min(held.cuts[i + 1], wanted.cuts[j + 1]) - Math.max(held.cuts[i], wanted.cuts[j]));
    }
    return kept;
  }

  /** The elements that the ranks take, which is the tensor once per replica, less those that they have already. */
  #lacking(): number {
    const { to } = this;
    let elements = to.size * (to.mesh.size / to.mesh.sizeOf([...shardedAxes(to), ...this.newlyPartial]));
    for (let rank = 0; rank < this.mesh.size; rank++) if (this.#takesData(rank)) elements -= this.#kept(rank);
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
    const box = this.#boxIn(this.to, rank);
    return this.#takesData(rank) ? box : { offset: box.offset, shape: box.shape.map(() => 0) };
  }

  /** False for a rank that holds only the identity of a new partial, or nothing. */
  #takesData(rank: number): boolean {
    const target = this.rankIn(this.to, rank);
    if (target < 0 || this.newlyPartial.length === 0) return target >= 0;
    const replicated = this.newlyPartial.filter((axis) => this.#crossesMeshes || !this.#sharded.includes(axis));
    return this.to.mesh.indexOf(target, replicated) === 0;
  }

  /** The first rank of the source's mesh that `rank` draws on. Picking replicas in line with it spreads the load. */
  #firstSourceOf(rank: number): number {
    const { mesh } = this.from;
    const own = this.rankIn(this.from, rank);
    return mesh.firstOf(own < 0 ? this.rankIn(this.to, rank) % mesh.size : own, this.axes);
  }

  #sourcesOf(rank: number): number[] {
    const { mesh } = this.from;
    const sources = mesh.groupOf(this.#firstSourceOf(rank), this.axes);
    return this.#crossesMeshes ? sources.map((source) => this.mesh.rankOf(mesh.globalRank(source))) : sources;
  }

  /** One piece per source, the rank's own and empty ones included. */
  #receivedBy(rank: number): Piece[] {
    if (this.rankIn(this.to, rank) < 0 || (this.to.ndim === 0 && !this.#takesData(rank))) return [];
    const wanted = this.#wanted(rank);
    return this.#sourcesOf(rank).map((peer) => ({ peer, box: intersect(wanted, this.#boxIn(this.from, peer)) }));
  }

  /** One piece per rank that draws on `rank`. */
  #sentBy(rank: number): Piece[] {
    if (this.rankIn(this.from, rank) < 0) return [];
    const [held, first] = [this.#boxIn(this.from, rank), this.#firstSourceOf(rank)];
    const peers = this.#crossesMeshes
      ? range(this.mesh.size).filter((peer) => this.#takesData(peer) && this.#firstSourceOf(peer) === first)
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
      elements = this.#takesData(rank) ? sizeOf(this.#wanted(rank).shape) - this.#kept(rank) : 0;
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

/** A standalone end counts as replicated on the other end's mesh, and a standalone target on all ranks. */
export function routeBetween(source: Spec, target: Spec): Route {
  const from = source.mesh.isStandalone ? source.with({ mesh: target.mesh }) : source;
  const to = target.mesh.isStandalone ? target.with({ mesh: source.mesh.whole }) : target;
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
