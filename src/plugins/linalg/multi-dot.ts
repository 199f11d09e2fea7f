import { defineComposite, isFloat, range, ShardwiseError, show, type Tensor } from '../../kit.js';
import { checkFactorDTypes, mostly } from './gemm.js';

/** Finding the order takes cubic time. */
const MAX_FACTORS = 512;

/** The lengths between the factors: factor i is `lengths[i]` by `lengths[i + 1]`. */
function chainLengths(tensors: readonly Tensor[]): number[] {
  const last = tensors.length - 1;
  const lengths: number[] = [];
  tensors.forEach(({ shape }, i) => {
    const refuse = (advice: string): never => {
      throw new ShardwiseError('SHAPE', `tensors[${i}] has shape ${show(shape)}. ${advice}.`);
    };
    if (shape.length !== 2 && !(shape.length === 1 && (i === 0 || i === last)))
      refuse('Pass matrices; only the first and the last may be vectors');
    const [rows, columns] = shape.length === 2 ? shape : i === 0 ? [1, shape[0]] : [shape[0], 1];
    if (i === 0) lengths.push(rows);
    if (rows !== lengths[i]) refuse(`Make its first length ${lengths[i]}, the last one of tensors[${i - 1}]`);
    lengths.push(columns);
  });
  return lengths;
}

/** For the factors `first` to `last`, `splits[first][last]` ends the left part of their cheapest product. */
function cheapestSplits(lengths: readonly number[]): number[][] {
  const count = lengths.length - 1;
  const table = (): number[][] => range(count).map(() => new Array<number>(count).fill(0));
  const [costs, splits] = [table(), table()];
  for (let first = count - 2; first >= 0; first--) {
    for (let last = first + 1; last < count; last++) {
      costs[first][last] = Infinity;
      for (let split = first; split < last; split++) {
        const cost =
          costs[first][split] + costs[split + 1][last] + lengths[first] * lengths[split + 1] * lengths[last + 1];
        if (cost >= costs[first][last]) continue;
        costs[first][last] = cost;
        splits[first][last] = split;
      }
    }
  }
  return splits;
}

export const multiDot = defineComposite({
  name: 'multiDot',
  summary: `The product of 2 to ${MAX_FACTORS} matrices, in the order with the fewest multiplications. The first and the last may be vectors.`,
  inputs: ['...tensors'],
  tolerance: { epsilons: 64 },

  compose(tensors, { layout }, call) {
    if (tensors.length < 2 || tensors.length > MAX_FACTORS) {
      throw new ShardwiseError(
        tensors.length < 2 ? 'INVALID_ARGUMENT' : 'TOO_LARGE',
        `tensors has length ${tensors.length}. Pass 2 to ${MAX_FACTORS} tensors.`,
      );
    }
    const splits = cheapestSplits(chainLengths(tensors));
    checkFactorDTypes(
      tensors.map((_, i) => `tensors[${i}]`),
      tensors,
    );
    const productOf = (first: number, last: number, attrs?: Readonly<Record<string, unknown>>): Tensor => {
      if (first === last) return tensors[first];
      const split = splits[first][last];
      return call('matmul', [productOf(first, split), productOf(split + 1, last)], attrs);
    };
    return productOf(0, tensors.length - 1, { layout });
  },

  samples(draw) {
    const [count, dtype] = [mostly(draw, draw.int(2, 4), 1), draw.dtype('number')];
    const lengths = range(count + 1).map(() => draw.int(0, 4));
    const shapes = range(count).map((i) => [lengths[i], mostly(draw, lengths[i + 1], 5)]);
    if (draw.bool()) shapes[0].shift();
    if (draw.bool()) shapes[count - 1].pop();
    return {
      inputs: shapes.map((shape) => draw.tensor(isFloat(dtype) ? { shape, dtype, min: -1, max: 1 } : { shape, dtype })),
    };
  },
});
