/** Each micro-batch's share of the loss of the whole batch. */
import { expectArgument } from '../../core/arguments.js';
import { Memory } from '../../core/memory.js';
import { Tensor } from '../../core/tensor.js';
import { isTensor, placesWithin, whileHolding, type Place } from '../../core/tensors-in.js';
import type { Scalar } from '../../dtype.js';
import { ShardwiseError, show } from '../../errors.js';
import type { Runtime } from '../../runtime/runtime.js';
import { holdsNoBatch, isBatched } from '../data/unbatched.js';
import { Extrapolation, Factors, unknownWeights } from './extrapolation.js';
import type { CutBatch } from './micro-batches.js';

type Loss = (output: unknown, target: unknown) => unknown;

export interface Share {
  /** The micro-batch's number. */
  readonly index: number;
  /** To be called while the batch holds its rows. */
  readonly loss: (output: unknown) => Tensor;
}

function checked(value: unknown): Tensor {
  if (value instanceof Tensor && value.numel() === 1 && value.requiresGrad) return value;
  const advice = `loss returned ${value instanceof Tensor ? value.spec : show(value)}. Return one element that depends on a parameter.`;
  throw new ShardwiseError('GRADIENT', advice, { op: 'accumulate' });
}

function weighted(batch: CutBatch, loss: Loss, counts: readonly number[]): Share[] {
  const total = counts.reduce((a, b) => a + b);
  const valid = counts.every((each) => Number.isFinite(each) && each >= 0) && total > 0;
  expectArgument('the list of what count returned', counts, valid, 'Return numbers that are 0 or more, and not all 0');
  // The mean of nothing is NaN, which no weight would cancel.
  return [...counts.keys()]
    .filter((index) => counts[index] > 0)
    .map((index) => ({
      index,
      loss: (output) => checked(loss(output, batch.value.target)).mul(counts[index] / total),
    }));
}

/** The tensors of an output that have rows, each with its dim of them. The first may have several lines for each row. */
function rowsIn(box: { output: unknown }, rows: number): [Place<Tensor>, number][] {
  return placesWithin(box, isTensor, holdsNoBatch)
    .filter(({ value }) => isBatched(value))
    .flatMap((place, i): [Place<Tensor>, number][] => {
      const { shape } = place.value;
      const dim = i === 0 && !shape.includes(rows) && shape[0] % rows === 0 ? 0 : shape.indexOf(rows);
      return dim < 0 ? [] : [[place, rows === 1 && i === 0 && dim === shape.length - 1 ? 0 : dim]];
    });
}

/** The shares of a loss whose calls are followed, to see how it depends on the rows. */
class Followed {
  readonly #all: number;
  /** Memories before it are older than the step. */
  readonly #start = Memory.made;
  /** The plain numbers that the loss multiplies and divides by on the whole batch, once they were needed. */
  #factors: Factors | undefined;

  constructor(
    private readonly sw: Runtime,
    private readonly batch: CutBatch,
    private readonly loss: Loss,
  ) {
    this.#all = batch.rows.reduce((a, b) => a + b);
  }

  shareOf(index: number, output: unknown): Tensor {
    const { sw, batch } = this;
    const rows = batch.rows[index];
    const outputs = rowsIn({ output }, rows).map(([{ value }, dim]) => [value, dim] as const);
    const part = { rows, all: this.#all, start: this.#start, outputs, data: batch.wholesOf(index) };
    const estimate = new Extrapolation(sw, part, this.#factors).of(() =>
      checked(this.loss(output, batch.value.target)),
    );
    if (estimate) return estimate.mul(rows / this.#all);
    this.#factors = this.#probe(output, rows);
    return this.shareOf(index, output);
  }

  /** Calls the loss on the whole target, and an output of as many rows. Only the numbers that it uses matter. */
  #probe(output: unknown, rows: number): Factors {
    const { sw, batch } = this;
    const [box, factors] = [{ output }, new Factors()];
    const found = rowsIn(box, rows);
    const places = found.map(([place]) => place);
    const stretched = found.map(([{ value }, dim]) =>
      value
        .detach()
        .narrow(dim, 0, 1)
        .expand(value.shape.with(dim, (value.shape[dim] / rows) * this.#all)),
    );
    const run = (): unknown =>
      sw.dispatcher.policies.with({ loss: factors }, () => this.loss(box.output, batch.value.target));
    try {
      batch.duringAll(() => whileHolding(places, stretched, run));
    } catch (cause) {
      throw unknownWeights('scales a sum by a number, and fails on the whole target', cause);
    }
    return factors;
  }
}

/** The micro-batches that have a share. */
export function sharesOf(sw: Runtime, batch: CutBatch, loss: Loss, count?: (target: unknown) => Scalar): Share[] {
  const asNumber = (value: Scalar): number => (typeof value === 'bigint' ? Number(value) : (value as number));
  if (count) {
    const counts = batch.rows.map((_, index) => asNumber(batch.during(index, () => count(batch.value.target))));
    return weighted(batch, loss, counts);
  }
  if (batch.rows.length === 1) return weighted(batch, loss, [1]);
  const followed = new Followed(sw, batch, loss);
  return batch.rows.map((_, index) => ({ index, loss: (output) => followed.shareOf(index, output) }));
}
