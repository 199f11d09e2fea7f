import { setFlagsFromString } from 'node:v8';
import { runInNewContext } from 'node:vm';
import type { KernelAddon } from './addon.js';
import { Storage, type Device } from './device.js';

/** A young collection costs about as much as writing 10 MiB that are not in the cache. */
const BYTES_PER_COLLECTION = 32 * 2 ** 20;
/** A backward pass that has let go of fewer bytes is not worth one. */
const BYTES_PER_PASS = 12 * 2 ** 20;
/** A block that was not wanted during this many collections goes back to the system. */
const IDLE_COLLECTIONS = 64;
const IDLE_MILLISECONDS = 1000;
/** Bounds on the bytes that dead blocks may hold between two full collections, which cost several milliseconds each. */
const LEAST_SLACK = 48 * 2 ** 20;
const MOST_SLACK = 192 * 2 ** 20;
const CACHE_LINE = 64;

interface Block {
  readonly buffer: ArrayBuffer;
  readonly start: number;
  readonly capacity: number;
  freedAt: number;
}

/** Eight sizes per power of two, so that at most an eighth of a block is wasted. */
function capacityFor(bytes: number): number {
  const step = 2 ** (Math.floor(Math.log2(bytes)) - 3);
  return Math.ceil(bytes / step) * step;
}

/** How far the leased bytes may grow past those that were last found alive. */
function slackFor(alive: number): number {
  return Math.max(LEAST_SLACK, Math.min(3 * alive, MOST_SLACK), alive / 4);
}

/** Without options it collects every generation. */
type Collect = (options?: { type: 'minor' }) => void;

/** V8 hands out its collector only to a context made while the flag is set. */
function collector(): Collect {
  const find = (): Collect | undefined => runInNewContext('globalThis.gc') as Collect | undefined;
  let collect = find();
  if (!collect) {
    setFlagsFromString('--expose-gc');
    collect = find();
    setFlagsFromString('--no-expose-gc');
  }
  return collect ?? ((): void => undefined);
}

/**
 * Reuses large buffers. Touching fresh memory costs several times what a simple kernel does, and finalizers do not run
 * during a synchronous loop. So the pool keeps the buffers and watches their Storage objects weakly: when it runs short
 * it has the young generation collected, and takes back the blocks of those that died. What lived through two such
 * collections, as saved activations do, shows its death only in a full one, and V8 sees no need for that while buffers
 * are being reused. So the pool asks for one itself once the leased bytes pass what was alive by more than some slack.
 */
export class BlockPool {
  readonly #free = new Map<number, Block[]>();
  readonly #leased = new Map<number, Block>();
  #leasedSinceCollection = 0;
  #collections = 0;
  #retaining = false;
  #leasedBytes = 0;
  /** The fewest bytes that were leased after any collection since the last full one. */
  #alive = 0;
  #collector: Collect | undefined;
  #timer: NodeJS.Timeout | undefined;

  constructor(private readonly addon: KernelAddon) {}

  lease(device: Device, bytes: number): Storage {
    const capacity = capacityFor(bytes);
    let block = this.#free.get(capacity)?.pop();
    // Blocks too large to stay in a cache gain nothing from prompt reuse, so several of them share one collection.
    const due = this.#retaining ? MOST_SLACK : Math.min(Math.max(BYTES_PER_COLLECTION, 8 * capacity), MOST_SLACK);
    if (!block && this.#leasedSinceCollection >= due) {
      this.#reclaim();
      block = this.#free.get(capacity)?.pop();
    }
    block ??= this.#create(capacity);
    const storage = new Storage(device, block.buffer, block.start, bytes);
    storage.slot = this.addon.watch(storage);
    this.#leased.set(storage.slot, block);
    this.#leasedBytes += capacity;
    this.#leasedSinceCollection += capacity;
    this.#timer ??= setTimeout(() => this.#rest(), IDLE_MILLISECONDS).unref();
    return storage;
  }

  release(storage: Storage): void {
    this.addon.unwatch(storage.slot);
    this.#takeBack(storage.slot);
    storage.slot = -1;
    storage.buffer = new ArrayBuffer(0);
  }

  /** Puts collections off, within a bound, so that the blocks which are being kept are still young when they die. */
  retain(): void {
    this.#retaining = true;
  }

  /** Ends {@link retain}: what was kept is dead now. */
  relax(): void {
    this.#retaining = false;
    if (this.#leasedSinceCollection >= BYTES_PER_PASS) this.#reclaim();
  }

  #reclaim(): void {
    this.#retaining = false;
    this.#collect('young');
    if (this.#leasedBytes > this.#alive + slackFor(this.#alive)) this.#collect('all');
  }

  #create(capacity: number): Block {
    // Zeroed memory of this size comes straight from the system, which clears pages only as they are touched.
    const buffer = new ArrayBuffer(capacity + CACHE_LINE);
    return { buffer, start: this.addon.prepare(buffer), capacity, freedAt: 0 };
  }

  #takeBack(slot: number): void {
    const block = this.#leased.get(slot)!;
    this.#leased.delete(slot);
    this.#leasedBytes -= block.capacity;
    block.freedAt = this.#collections;
    const peers = this.#free.get(block.capacity);
    if (peers) peers.push(block);
    else this.#free.set(block.capacity, [block]);
  }

  #takeBackDead(): void {
    const slots = new Uint32Array([...this.#leased.keys()]);
    for (const slot of slots.subarray(0, this.addon.collected(slots))) this.#takeBack(slot);
  }

  #collect(generations: 'young' | 'all'): void {
    this.#collector ??= collector();
    if (generations === 'all') this.#collector();
    else this.#collector({ type: 'minor' });
    this.#collections++;
    this.#leasedSinceCollection = 0;
    this.#takeBackDead();
    this.#alive = Math.min(this.#leasedBytes, generations === 'all' ? Infinity : this.#alive);
    this.#trim();
  }

  /** Drops free blocks, longest idle first, that went unused or that pile up because sizes keep changing. */
  #trim(): void {
    const idle = [...this.#free.values()].flat().filter(({ freedAt }) => freedAt < this.#collections);
    const idleBytes = idle.reduce((sum, { capacity }) => sum + capacity, 0);
    let excess = idleBytes - Math.max(MOST_SLACK, this.#leasedBytes);
    for (const block of idle.sort((a, b) => a.freedAt - b.freedAt)) {
      if (excess <= 0 && block.freedAt > this.#collections - IDLE_COLLECTIONS) break;
      this.#free.get(block.capacity)!.shift();
      excess -= block.capacity;
    }
  }

  /** Whenever the event loop has time, all that is unused goes back to the system. */
  #rest(): void {
    this.#takeBackDead();
    this.#free.clear();
    if (this.#leased.size > 0) this.#timer!.refresh();
    else this.#timer = undefined;
  }
}
