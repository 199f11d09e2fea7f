/** Each micro-batch's share of the loss of the whole batch. */
import { expectArgument } from '../../core/arguments.js';
import { Memory } from '../../core/memory.js';
import { Tensor } from '../../core/tensor.js';
import { isTensor, placesWithin, whileHolding, type Place } from '../../core/tensors-in.js';
import type { Scalar } from '../../dtype.js';
import { ShardwiseError, show } from '../../errors.js';
import { holdsNoBatch, isBatched } from '../data/unbatched.js';
import type { Module } from '../modules/module.js';
import { Extrapolation, Factors } from './extrapolation.js';
import { cannotJoin, Joining } from './joining.js';
import type { CutBatch } from './micro-batches.js';
import { Origins } from './origins.js';
import { likelyRowDim } from './row-dims.js';

type Loss = (output: unknown, target: unknown) => unknown;

/** How the micro-batches make up the loss. Each is named by its number, and the batch holds its rows meanwhile. */
export interface Shares {
  /** Those that have a share. */
  readonly indices: readonly number[];
  /** Runs a stage's forward pass. */
  forward(index: number, body: () => unknown): unknown;
  /** Undefined if the loss needs all of them. The last one's share is then the whole loss. */
  of(index: number, output: unknown): Tensor | undefined;
  close(): void;
}

function checked(value: unknown): Tensor {
  if (value instanceof Tensor && value.numel() === 1 && value.requiresGrad) return value;
  const advice = `loss returned ${value instanceof Tensor ? value.spec : show(value)}. Return one element that depends on a parameter.`;
  throw new ShardwiseError('GRADIENT', advice, { op: 'accumulate' });
}

function weighted(batch: CutBatch, loss: Loss, counts: readonly number[]): Shares {
  const total = counts.reduce((a, b) => a + b);
  const valid = counts.every((each) => Number.isFinite(each) && each >= 0) && total > 0;
  expectArgument('the list of what count returned', counts, valid, 'Return numbers that are 0 or more, and not all 0');
  return {
    // The mean of nothing is NaN, which no weight would cancel.
    indices: [...counts.keys()].filter((index) => counts[index] > 0),
    forward: (_, body) => body(),
    of: (index, output) => checked(loss(output, batch.value.target)).mul(counts[index] / total),
    close: (): void => {},
  };
}

function batchedIn(box: object): Place<Tensor>[] {
  return placesWithin(box, isTensor, holdsNoBatch).filter(({ value }) => isBatched(value));
}

/** The shares of a loss whose calls are followed, to see how it depends on the rows. */
class Followed implements Shares {
  readonly indices: readonly number[];
  readonly #all: number;
  /** Memories before it are older than the step. */
  readonly #start = Memory.made;
  readonly #origins: readonly Origins[];
  /** The plain numbers that the loss multiplies and divides by on the whole batch, once they were needed. */
  #factors: Factors | undefined;
  #joining: Joining | undefined;

  constructor(
    private readonly model: Module,
    private readonly batch: CutBatch,
    private readonly loss: Loss,
  ) {
    this.indices = [...batch.rows.keys()];
    this.#all = batch.rows.reduce((a, b) => a + b);
    this.#origins = batch.rows.map((rows, index) => {
      const data = batch.wholesOf(index).map(([part]) => part);
      return new Origins(model.sw, rows, this.#start, data);
    });
  }

  forward(index: number, body: () => unknown): unknown {
    return this.#origins[index].during(body);
  }

  of(index: number, output: unknown): Tensor | undefined {
    const { model, batch } = this;
    const estimate = this.#joining ? undefined : this.#estimate(index, output);
    if (estimate) {
      this.#origins[index].close();
      return estimate.mul(batch.rows[index] / this.#all);
    }
    if (!this.#joining && index > 0)
      throw cannotJoin(
        `loss needs all rows at once in micro-batch ${index}, but not before`,
        'Call the same ops in each',
      );
    this.#joining ??= new Joining(model.sw, this.#start);
    const state = { output, batch: batch.value, model };
    this.#joining.add(state, this.#origins[index]);
    if (index < batch.rows.length - 1) return undefined;
    return this.#joining.of(state, () => checked(this.loss(state.output, batch.value.target)));
  }

  close(): void {
    for (const origins of this.#origins) origins.close();
  }

  /** What a micro-batch says of the whole batch's loss, if that is linear in sums over the rows. */
  #estimate(index: number, output: unknown): Tensor | undefined {
    const { model, batch } = this;
    const given = batchedIn([output, batch.value.target]).map(({ value }) => value);
    const versions = given.map(({ memory }) => memory.version);
    const first = batchedIn([output])[0]?.value;
    const portion = { origins: this.#origins[index], all: this.#all, output: first, data: batch.wholesOf(index) };
    const estimate = new Extrapolation(model.sw, portion, this.#factors).of(() =>
      checked(this.loss(output, batch.value.target)),
    );
    if (estimate instanceof Tensor) return estimate;
    if (given.some(({ memory }, i) => memory.version !== versions[i]))
      throw cannotJoin('loss must be called again, but has written to its arguments', 'Write to a clone');
    if (estimate === 'mixed') return undefined;
    this.#factors = this.#probe(this.#origins[index], output);
    return this.#factors && this.#estimate(index, output);
  }

  /** Calls the loss on the whole target, and an output of as many rows. Only the numbers that it uses matter. */
  #probe(origins: Origins, output: unknown): Factors | undefined {
    const { model, batch } = this;
    const [box, factors] = [{ output }, new Factors()];
    const places = batchedIn(box);
    const stretched = places.map(({ value }) => {
      const origin = origins.of(value);
      if (origin.kind === 'free' || origin.kind === 'summary') return value;
      const dim = origin.kind === 'rows' && origin.dim !== 'unknown' ? origin.dim : likelyRowDim(value, origins.rows);
      if (dim === undefined) return value;
      const length = Math.round((value.shape[dim] / origins.rows) * this.#all);
      return value.detach().narrow(dim, 0, 1).expand(value.shape.with(dim, length));
    });
    const run = (): unknown =>
      model.sw.dispatcher.policies.with({ loss: factors }, () => this.loss(box.output, batch.value.target));
    try {
      batch.duringAll(() => whileHolding(places, stretched, run));
      return factors;
    } catch {
      // It may need a side output, or real values. A fault of its own is met again on the joined rows.
      return undefined;
    }
  }
}

export function sharesOf(model: Module, batch: CutBatch, loss: Loss, count?: (target: unknown) => Scalar): Shares {
  const asNumber = (value: Scalar): number => (typeof value === 'bigint' ? Number(value) : (value as number));
  if (count) {
    const counts = batch.rows.map((_, index) => asNumber(batch.during(index, () => count(batch.value.target))));
    return weighted(batch, loss, counts);
  }
  return batch.rows.length === 1 ? weighted(batch, loss, [1]) : new Followed(model, batch, loss);
}
