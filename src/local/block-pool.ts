import { setFlagsFromString } from 'node:v8';
import { runInNewContext } from 'node:vm';
import type { KernelAddon } from './addon.js';
import { Storage, type Device } from './device.js';

/** A young collection costs about as much as touching half a megabyte of new memory. */
const BYTES_PER_COLLECTION = 12 * 2 ** 20;
/** A block that was not wanted during this many collections goes back to the system. */
const IDLE_COLLECTIONS = 64;
const IDLE_MILLISECONDS = 1000;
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

/** V8 hands out its collector only to a context made while the flag is set. */
function youngCollector(): () => void {
  type Collect = (options: { type: 'minor' }) => void;
  const find = (): Collect | undefined => runInNewContext('globalThis.gc') as Collect | undefined;
  let collect = find();
  if (!collect) {
    setFlagsFromString('--expose-gc');
    collect = find();
    setFlagsFromString('--no-expose-gc');
  }
  return () => collect?.({ type: 'minor' });
}

/**
 * Reuses large buffers. Touching fresh memory costs several times what a simple kernel does, and finalizers do not run
 * during a synchronous loop. So the pool keeps the buffers and watches their Storage objects weakly: when it runs short
 * it has the young generation collected, and takes back the blocks of those that died.
 */
export class BlockPool {
  readonly #free = new Map<number, Block[]>();
  readonly #leased = new Map<number, Block>();
  #leasedSinceCollection = 0;
  #collections = 0;
  #collectYoung: (() => void) | undefined;
  #timer: NodeJS.Timeout | undefined;

  constructor(private readonly addon: KernelAddon) {}

  lease(device: Device, bytes: number): Storage {
    const capacity = capacityFor(bytes);
    let block = this.#free.get(capacity)?.pop();
    // Blocks too large to stay in a cache gain nothing from prompt reuse, so a few of them share one collection.
    const due = capacity < BYTES_PER_COLLECTION ? BYTES_PER_COLLECTION : 4 * BYTES_PER_COLLECTION;
    if (!block && this.#leasedSinceCollection >= due) {
      this.#collect();
      block = this.#free.get(capacity)?.pop();
    }
    block ??= this.#create(capacity);
    const storage = new Storage(device, block.buffer, block.start, bytes);
    storage.slot = this.addon.watch(storage);
    this.#leased.set(storage.slot, block);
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

  #create(capacity: number): Block {
    // Zeroed memory of this size comes straight from the system, which clears pages only as they are touched.
    const buffer = new ArrayBuffer(capacity + CACHE_LINE);
    return { buffer, start: this.addon.prepare(buffer), capacity, freedAt: 0 };
  }

  #takeBack(slot: number): void {
    const block = this.#leased.get(slot)!;
    this.#leased.delete(slot);
    block.freedAt = this.#collections;
    const peers = this.#free.get(block.capacity);
    if (peers) peers.push(block);
    else this.#free.set(block.capacity, [block]);
  }

  #collect(): void {
    (this.#collectYoung ??= youngCollector())();
    this.#collections++;
    this.#leasedSinceCollection = 0;
    for (const slot of this.addon.collected()) this.#takeBack(slot);
    this.#trim();
  }

  /** Drops free blocks, longest idle first, that went unused or that pile up because sizes keep changing. */
  #trim(): void {
    const idle = [...this.#free.values()].flat().filter(({ freedAt }) => freedAt < this.#collections);
    const total = (blocks: Iterable<Block>): number => [...blocks].reduce((sum, { capacity }) => sum + capacity, 0);
    let excess = total(idle) - Math.max(16 * BYTES_PER_COLLECTION, total(this.#leased.values()));
    for (const block of idle.sort((a, b) => a.freedAt - b.freedAt)) {
      if (excess <= 0 && block.freedAt > this.#collections - IDLE_COLLECTIONS) break;
      this.#free.get(block.capacity)!.shift();
      excess -= block.capacity;
    }
  }

  /** Whenever the event loop has time, all that is unused goes back to the system. */
  #rest(): void {
    for (const slot of this.addon.collected()) this.#takeBack(slot);
    this.#free.clear();
    if (this.#leased.size > 0) this.#timer!.refresh();
    else this.#timer = undefined;
  }
}
