/** Attention takes a band of queries at a time over the keys that they see, so it never holds all the scores. */
import { itemSize, widened, type DType } from '../../../dtype.js';
import { sizeOf, type Shape } from '../../../layout/shape.js';
import { LocalArray } from '../../array.js';
import type { KernelScalar } from '../../kernels.js';
import { freeingTemporaries } from '../../temporaries.js';
import { immediate, real, realType, type Launchers, type Parameter, type Stream } from '../launch.js';
import { multiply } from '../products/multiply.js';
import { multiplyInOrder } from '../products/ordered.js';
import { transposed } from '../products/product.js';
import { runByTeams } from '../teams.js';
import { broadcast, requireThat, Walk } from '../walk.js';
import { map } from './pointwise.js';

/** A band has about as many queries as a key and a value have features, so its scores take no more room than those. */
const [LEAST_HEIGHT, MOST_HEIGHT] = [16, 128];
/** It is higher if it would otherwise have fewer scores than this. */
const LEAST_SCORES = 2 ** 16;
/** The group of `queryChains` in `native/shared/attention.h`, whose chain is a line of 64 bytes. */
const QUERY_GROUP = 512;
/** The most bands whose sums are added in their own dtype, outside exact mode. */
const MOST_NARROW_BANDS = 16;

interface Band {
  readonly first: number;
  readonly count: number;
  /** How many keys any of its queries sees. */
  readonly keys: number;
  /** The last key that its first query sees, if not all see all. */
  readonly diagonal: number | undefined;
}

/** `exp(score - top)`, and three numbers for each query. */
interface Weights {
  readonly weights: LocalArray;
  /** The weights as a factor of a product. */
  readonly factor: LocalArray;
  readonly tops: LocalArray;
  readonly totals: LocalArray;
  readonly inverses: LocalArray;
}

const rowsOf = (array: LocalArray, first: number, count: number): LocalArray =>
  array.narrow(array.ndim - 2, first, count);

class Attention {
  readonly query: LocalArray;
  readonly key: LocalArray;
  readonly value: LocalArray;
  readonly wide: DType;
  /** Of the factors that are computed here. Tensor cores take both in 16 bits. */
  readonly narrow: DType;
  readonly leading: Shape;
  readonly height: number;
  readonly #mask: LocalArray | undefined;

  constructor(
    private readonly stream: Stream,
    private readonly lead: LocalArray,
    [query, key, value, mask]: readonly (LocalArray | undefined)[],
    private readonly scalars: readonly KernelScalar[],
  ) {
    this.leading = lead.shape.slice(0, -2);
    [this.query, this.key, this.value] = [query!, key!, value!].map((array) => this.spread(array));
    this.wide = widened(lead.dtype);
    this.narrow = stream.exact ? this.wide : this.query.dtype;
    const [[queries, e], [keys, f]] = [this.query, this.value].map(({ shape }) => shape.slice(-2));
    requireThat(this.key.shape.at(-2) === keys, 'query, key and value do not fit');
    this.#mask = mask && broadcast(mask, [...this.leading, queries, keys]);
    const forFeatures = Math.min(Math.max(e + f, LEAST_HEIGHT), MOST_HEIGHT);
    this.height = 2 ** Math.floor(Math.log2(Math.max(forFeatures, LEAST_SCORES / (sizeOf(this.leading) * keys || 1))));
  }

  /** With all the leading dims and evenly spaced, as cuBLAS needs it for every band. */
  spread(array: LocalArray): LocalArray {
    requireThat(array.ndim >= 2, 'an operand must be a matrix');
    return broadcast(array, [...this.leading, ...array.shape.slice(-2)]).contiguous();
  }

  empty(rows: number, columns: number, dtype: DType = this.wide): LocalArray {
    return LocalArray.empty(this.lead.device, [...this.leading, rows, columns], dtype);
  }

  forEachBand(body: (band: Band) => void): void {
    const [, isCausal, firstQuery, firstKey] = this.scalars.map(Number);
    const [queries, keys] = [this.query, this.key].map(({ shape }) => shape.at(-2)!);
    for (let first = 0; first < queries; first += this.height) {
      const count = Math.min(this.height, queries - first);
      const last = isCausal ? firstQuery + first - firstKey : keys;
      const band = {
        first,
        count,
        keys: Math.min(Math.max(last + count, 0), keys),
        diagonal: last < keys - 1 ? last : undefined,
      };
      freeingTemporaries(() => body(band));
    }
  }

  /** The products of a band's rows of `perQuery` with the rows of `perKey` that it sees. */
  scores({ first, count, keys }: Band, perQuery: LocalArray, perKey: LocalArray): LocalArray {
    const out = this.empty(count, keys);
    const product = { out, left: rowsOf(perQuery, first, count), right: transposed(rowsOf(perKey, 0, keys)) };
    multiply(this.stream, product, Boolean(this.scalars[4]));
    return out;
  }

  sumOverKeys({ keys, diagonal }: Band, out: LocalArray, left: LocalArray, perKey: LocalArray): void {
    const band = diagonal === undefined ? undefined : ([-Infinity, diagonal] as const);
    multiply(this.stream, { out, left, right: rowsOf(perKey, 0, keys), band }, Boolean(this.scalars[4]));
  }

  /** Launches a kernel of `attention.cu` with a team for each query. */
  run(kernel: string, { count, keys, diagonal = keys }: Band, ...parameters: Parameter[]): void {
    const work = { count: sizeOf(this.leading) * count, length: keys, across: false };
    const name = `sw::${kernel}<${realType(this.wide)}>`;
    runByTeams(this.stream, 'attention', name, work, work.count, count, keys, diagonal, parameters);
  }

  weigh(band: Band, needsFactor: boolean): Weights {
    const { first, count, keys } = band;
    const weights = this.scores(band, this.query, this.key);
    const narrow = needsFactor && this.narrow !== this.wide ? this.empty(count, keys, this.narrow) : undefined;
    const [tops, totals, inverses] = [this.wide, 'float64' as const, this.wide].map((dtype) =>
      this.empty(count, 1, dtype),
    );
    const mask = this.#mask && rowsOf(this.#mask, first, count);
    const { shape, strides } = mask ?? weights;
    const maskRows = [Walk.inOrder(shape.slice(0, -1), [strides]), keys, strides[strides.length - 1]];
    const [scores, ...stats] = [weights, tops, totals, inverses].map((array) => this.stream.addressOf(array));
    this.run('weigh', band, scores, narrow, maskRows, mask, real(this.scalars[0]), stats);
    return { weights, factor: narrow ?? weights, tops, totals, inverses };
  }
}

/** The gradient of key or value: a sum over all queries, to which each band adds. */
class SumOverQueries {
  readonly #sums: LocalArray;
  readonly #totals: LocalArray | undefined;

  constructor(
    private readonly stream: Stream,
    private readonly of: Attention,
    private readonly perQuery: LocalArray,
  ) {
    const [queries, width] = perQuery.shape.slice(-2);
    const zeros = (dtype: DType): LocalArray =>
      of.empty(of.key.shape.at(-2)!, width, dtype).assign(immediate(perQuery.device, 0));
    this.#sums = zeros(!stream.exact && queries > MOST_NARROW_BANDS * of.height ? 'float64' : of.wide);
    this.#totals = stream.exact && queries > QUERY_GROUP ? zeros('float64') : undefined;
  }

  get result(): LocalArray {
    return this.#sums;
  }

  /** `factor` is [..., queries, keys]. */
  add({ first, count, keys, diagonal }: Band, factor: LocalArray): void {
    const { stream, of, perQuery } = this;
    const sums = rowsOf(this.#sums, 0, keys);
    const band = diagonal === undefined ? undefined : ([-diagonal, Infinity] as const);
    const product = { left: transposed(factor), right: rowsOf(perQuery, first, count), band };
    if (stream.exact) {
      const order = { chain: 64 / itemSize(of.wide), group: QUERY_GROUP, length: perQuery.shape.at(-2)!, first };
      const totals = this.#totals && rowsOf(this.#totals, 0, keys);
      return multiplyInOrder(stream, { ...product, out: sums, start: sums }, { ...order, totals });
    }
    const out = of.empty(keys, perQuery.shape.at(-1)!);
    multiply(stream, { ...product, out }, true);
    map(stream, 'add', sums.dtype, [sums, sums, out]);
  }
}

export const ATTENTION: Launchers<'attention' | 'attentionBackward' | 'attentionShare'> = {
  attention(stream, [out, stats, ...operands], scalars) {
    if (out.size === 0) return;
    const of = new Attention(stream, out, operands, scalars);
    requireThat(out.shape.at(-2) === of.query.shape.at(-2), 'query does not fit the output');
    requireThat(stats.isContiguous, 'the stats do not fit the output');
    const pairs = stats.size > 0 ? stats.reshape(out.shape.with(-1, 2)) : undefined;
    of.forEachBand((band) => {
      const { first, count } = band;
      const { factor, tops, totals, inverses } = of.weigh(band, true);
      const sums = of.empty(count, out.shape.at(-1)!);
      of.sumOverKeys(band, sums, factor, of.value);
      map(stream, 'mul', of.wide, [rowsOf(out, first, count), sums, inverses]);
      if (pairs)
        [tops, totals].forEach((each, i) =>
          rowsOf(pairs, first, count)
            .narrow(out.ndim - 1, i, 1)
            .assign(each),
        );
    });
  },

  attentionBackward(stream, [ofQuery, ofKey, ofValue, given, ...operands], scalars) {
    if (ofQuery.size + ofKey.size + ofValue.size === 0) return;
    const of = new Attention(stream, ofQuery, operands, scalars);
    const grad = of.spread(given);
    const [keySums, valueSums] = [of.query, grad].map((perQuery) => new SumOverQueries(stream, of, perQuery));
    of.forEachBand((band) => {
      const { weights, totals } = of.weigh(band, false);
      const weightSlopes = of.scores(band, grad, of.value);
      const [normalised, slopes] = [weights, weightSlopes].map((array) =>
        of.narrow === of.wide ? array : of.empty(band.count, band.keys, of.narrow),
      );
      const pointers = [weights, weightSlopes, totals].map((array) => stream.addressOf(array));
      of.run('findSlopes', band, pointers, real(scalars[0]), normalised, slopes);
      valueSums.add(band, normalised);
      keySums.add(band, slopes);
      of.sumOverKeys(band, rowsOf(ofQuery, band.first, band.count), slopes, of.key);
    });
    ofKey.assign(keySums.result);
    ofValue.assign(valueSums.result);
  },

  attentionShare(stream, [out, stats], [rank]) {
    const [[queries], [ranks], { dtype }] = [out.shape, stats.shape, out];
    requireThat(out.ndim === 2 && rank >= 0 && rank < ranks, 'the stats do not fit the output');
    const shares = LocalArray.empty(out.device, [queries, 1], dtype);
    const parameters = [
      stream.addressOf(shares),
      stream.pointerTo(stats, widened(dtype), 2 * ranks * queries),
      queries,
      ranks,
      rank,
    ];
    stream.run('attention', `sw::shareOfKeys<${realType(dtype)}>`, stream.gridFor(queries), parameters);
    map(stream, 'mul', dtype, [out, out, shares]);
  },
};
