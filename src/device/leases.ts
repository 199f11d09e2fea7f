/** Which blocks hold memory, and which of them have died without giving it back. */
import { setFlagsFromString } from 'node:v8';
import { runInNewContext } from 'node:vm';
import type { Account } from './account.js';
import type { Block } from './backend.js';
import { loadKernels } from './cpu/addon.js';

/** Without options it collects every generation. */
type Collect = (options?: { type: 'minor' }) => void;

let collect: Collect | undefined;

/** V8 hands out its collector only to a context made while the flag is set. */
function collector(): Collect {
  const find = (): Collect | undefined => runInNewContext('globalThis.gc') as Collect | undefined;
  let found = find();
  if (!found) {
    setFlagsFromString('--expose-gc');
    found = find();
    setFlagsFromString('--no-expose-gc');
  }
  return found ?? ((): void => undefined);
}

/** Runs the garbage collector now. */
export function collectGarbage(generations: 'young' | 'all'): void {
  collect ??= collector();
  if (generations === 'all') collect();
  else collect({ type: 'minor' });
}

interface Lease<Piece> {
  readonly piece: Piece;
  readonly bytes: number;
  account: Account;
}

/**
 * Lends pieces of memory to blocks, and watches those weakly. Finalizers would not do, since they do not run during a
 * synchronous loop.
 */
export class Leases<Piece> {
  readonly #watcher = loadKernels('portable');
  readonly #open = new Map<number, Lease<Piece>>();
  /** The count after the last sweep. */
  #survivors = 0;

  constructor(private readonly takeBack: (piece: Piece) => void) {}

  get count(): number {
    return this.#open.size;
  }

  /** Whether so many were opened since the last sweep that another costs little for each. */
  get areDue(): boolean {
    return this.#open.size >= 2 * this.#survivors + 64;
  }

  /** The bytes of each block that holds a piece. */
  sizes(): number[] {
    return Array.from(this.#open.values(), ({ bytes }) => bytes);
  }

  open(block: Block, piece: Piece): void {
    const { byteLength: bytes, account } = block;
    block.slot = this.#watcher.watch(block);
    this.#open.set(block.slot, { piece, bytes, account });
    account.add(bytes);
  }

  close(block: Block): void {
    if (block.slot < 0) return;
    this.#watcher.unwatch(block.slot);
    this.#end(block.slot);
    block.slot = -1;
  }

  transfer(block: Block, account: Account): void {
    const lease = this.#open.get(block.slot);
    lease?.account.add(-lease.bytes);
    block.account = account;
    if (lease) (lease.account = account).add(lease.bytes);
  }

  /** Ends the leases of the blocks that the garbage collector has found dead. */
  sweep(): void {
    const slots = Uint32Array.from(this.#open.keys());
    for (const slot of slots.subarray(0, this.#watcher.collected(slots))) this.#end(slot);
    this.#survivors = this.#open.size;
  }

  #end(slot: number): void {
    const { piece, bytes, account } = this.#open.get(slot)!;
    this.#open.delete(slot);
    account.add(-bytes);
    this.takeBack(piece);
  }
}

/** Eight sizes per power of two, so that at most an eighth of a piece is wasted. */
export function pieceSizeFor(bytes: number): number {
  const step = 2 ** (Math.floor(Math.log2(bytes)) - 3);
  return Math.ceil(bytes / step) * step;
}
