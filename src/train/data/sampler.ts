import { RandomGenerator } from '../../core/random.js';
import { checkOptions, ShardwiseError, show, within } from '../../errors.js';
import type { Runtime } from '../../runtime/runtime.js';
import { areCounts } from '../checkpoint/json.js';
import { checkRuntime } from '../checkpoint/processes.js';
import { checkFlags, checkSizes, expectArgument } from '../modules/checks.js';
import { Batch } from './batch.js';

export interface SamplerOptions {
  /** The number of rows in the data set. */
  readonly size: number;
  /** The rows of a batch, over all ranks. */
  readonly batchSize: number;
  /** Of the sampler's own random stream; 0 by default. */
  readonly seed?: number | bigint | undefined;
  /** Whether each epoch has a random order of its own, as it has by default. */
  readonly shuffle?: boolean | undefined;
  /** Leaves out an epoch's last batch if that is short. */
  readonly dropLast?: boolean | undefined;
}

/** Where a sampler stands. It is the same in every process, and survives `JSON.stringify`. */
export type SamplerState = {
  readonly size: number;
  readonly shuffle: boolean;
  readonly seed: string;
  readonly epoch: number;
  readonly position: number;
};

/**
 * Deals out each row of a data set once per epoch, in batches that do not depend on the mesh.
 * @example for (const batch of new Sampler(sw, { size: 1000, batchSize: 32 })) batch.indices(mesh.layout('dp'));
 */
export class Sampler implements Iterable<Batch> {
  readonly size: number;
  readonly batchSize: number;
  readonly #sw: Runtime;
  readonly #shuffle: boolean;
  /** The fewest rows that make a batch. */
  readonly #least: number;
  #seed: bigint;
  #epoch = 0;
  #position = 0;

  constructor(sw: Runtime, options: SamplerOptions) {
    this.#seed = within('Sampler', () => {
      checkRuntime(sw);
      checkSamplerOptions(options);
      return new RandomGenerator(options.seed ?? 0).position.seed;
    });
    this.#sw = sw;
    this.size = options.size;
    this.batchSize = options.batchSize;
    this.#shuffle = options.shuffle ?? true;
    this.#least = options.dropLast ? options.batchSize : 1;
  }

  /** The epoch of the next batch, from 0. */
  get epoch(): number {
    return this.#epoch;
  }

  /** The number of batches in a whole epoch. */
  get length(): number {
    return Math.floor((this.size - this.#least) / this.batchSize) + 1;
  }

  /** The next batch; after an epoch's last comes the first of the next. Every process must call it. */
  nextBatch(): Batch {
    within('nextBatch', () => this.#sw.lockstep.requireEveryProcess('drawing a batch'));
    // Where a generator would stand after one `randperm(size)` for each earlier epoch.
    const offset = BigInt.asUintN(64, BigInt(this.#epoch) * BigInt(Math.ceil(this.size / 4)) * 4n);
    const order = { size: this.size, stream: this.#shuffle ? { seed: this.#seed, offset } : undefined };
    const length = Math.min(this.batchSize, this.size - this.#position);
    const batch = new Batch(this.#sw, order, this.#epoch, this.#position, length);
    this.#moveTo(this.#epoch, this.#position + length);
    return batch;
  }

  /** The batches that remain of the current epoch. */
  *[Symbol.iterator](): Iterator<Batch> {
    for (const epoch = this.#epoch; this.#epoch === epoch;) yield this.nextBatch();
  }

  stateDict(): SamplerState {
    const { size, epoch } = this;
    return { size, shuffle: this.#shuffle, seed: String(this.#seed), epoch, position: this.#position };
  }

  /** Goes on from a saved place, with its seed. The batch size may differ from the one that led there. */
  loadStateDict(state: SamplerState): void {
    within('loadStateDict', () => {
      this.#sw.lockstep.requireEveryProcess('moving a sampler');
      const { size, shuffle, seed, epoch, position } = state ?? {};
      const isSeed = typeof seed === 'string' && /^\d{1,20}$/.test(seed) && BigInt(seed) < 2n ** 64n;
      if (!isSeed || !areCounts([size, epoch, position]) || position >= size)
        throw new ShardwiseError('INVALID_ARGUMENT', `state is ${show(state)}. Pass what stateDict returned.`);
      if (size !== this.size || shuffle !== this.#shuffle) {
        throw new ShardwiseError(
          'INVALID_ARGUMENT',
          `the state has size ${size} and shuffle ${show(shuffle)}, but this sampler has ${this.size} and ${this.#shuffle}. ` +
            'Make it with the same, or start it afresh.',
        );
      }
      this.#seed = BigInt(seed);
      this.#moveTo(epoch, position);
    });
  }

  #moveTo(epoch: number, position: number): void {
    [this.#epoch, this.#position] = this.size - position < this.#least ? [epoch + 1, 0] : [epoch, position];
  }
}

function checkSamplerOptions(options: SamplerOptions): void {
  checkOptions(options, ['size', 'batchSize', 'seed', 'shuffle', 'dropLast']);
  const { size, batchSize, shuffle = true, dropLast = false } = options;
  checkSizes({ size, batchSize }, 1);
  checkFlags({ shuffle, dropLast });
  const advice = `With dropLast that leaves no batch: pass ${size} at most`;
  expectArgument('batchSize', batchSize, !dropLast || batchSize <= size, advice);
}
