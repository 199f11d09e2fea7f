/** Passes an accumulator from rank to rank, so that a fold over a sharded dim goes in global index order. */
import type { LocalArray } from '../device/array.js';
import { defaultCuts, lengthsOf } from '../layout/cuts.js';
import type { Member, Program } from './member.js';
import type { Message } from './transport.js';

/** A round costs about as much as this many multiply-adds. */
const ROUND_WORK = 2 ** 22;
/** With this many tiles for each rank after the first, the ranks idle for a fifth of the time. */
const MOST_TILES_PER_HOP = 4;

/** The part of the accumulator that a rank is to advance: `length` indices of `dim`, from `start`. */
export interface Tile {
  readonly total: LocalArray;
  readonly dim: number;
  readonly start: number;
  readonly length: number;
  /** This rank comes first, so `total` holds nothing yet. */
  readonly first: boolean;
}

export interface Relay {
  /** The ranks along these take their turns in the order of the shards of a dim with these axes. */
  readonly axes: readonly string[];
  /** The last of them goes first. */
  readonly backward?: boolean;
  /** About how many multiply-adds a rank does, which sets the number of tiles. The same on every rank of the mesh. */
  readonly work: number;
  /** Only so many first dims of the accumulator may be cut into tiles; all by default. */
  readonly tiledDims?: number;
  /**
   * More state, in arrays of the accumulator's shape: what the rank before this one sends with each tile, and what this
   * one sends on. It is no part of the result.
   */
  readonly received?: readonly LocalArray[];
  readonly sent?: readonly LocalArray[];
  /** Adds this rank's terms to a tile, in place. */
  advance(tile: Tile): void;
}

/**
 * Each rank advances `total`, which has at least one dim, from where the rank before it stopped. It goes a tile at a
 * time, so that the ranks work at once. In the end all have the last rank's values.
 */
export function* relay(member: Member, total: LocalArray, how: Relay): Program<LocalArray> {
  const { axes, backward, work, tiledDims, received = [], sent = [] } = how;
  const group = member.mesh.groupOf(member.rank, axes);
  const chain = backward ? group.toReversed() : group;
  const [place, hops] = [chain.indexOf(member.rank), chain.length - 1];
  // The wait for the first tile falls with the count, and the cost of the rounds rises with it.
  const count = Math.max(1, Math.min(Math.round(Math.sqrt((work * hops) / ROUND_WORK)), MOST_TILES_PER_HOP * hops));
  // Tiles of the first dim are contiguous.
  const shape = total.shape.slice(0, tiledDims);
  const dim = shape.findIndex((length) => length >= Math.min(count, Math.max(...shape)));
  const cuts = defaultCuts(shape[dim], count);
  const tiles = lengthsOf(cuts).map((length, t): Tile => {
    return { total: total.narrow(dim, cuts[t], length), dim, start: cuts[t], length, first: place === 0 };
  });
  const messages = (peer: number, { start, length }: Tile, more: readonly LocalArray[]): Message[] =>
    [total, ...more].map((array) => ({ peer, array: array.narrow(dim, start, length) }));

  for (let round = 0; round < count + hops; round++) {
    const [tile, next]: (Tile | undefined)[] = [tiles[round - place], tiles[round - place + 1]];
    if (tile?.total.size) how.advance(tile);
    if (round === count + hops - 1 || hops === 0) continue;
    const sends = tile && place < hops ? messages(chain[place + 1], tile, sent) : [];
    const receives = next && place > 0 ? messages(chain[place - 1], next, received) : [];
    yield member.request({ kind: 'sendReceive', sends, receives }, axes);
  }
  if (hops > 0) yield member.request({ kind: 'broadcast', root: backward ? 0 : hops, array: total }, axes);
  return total;
}
