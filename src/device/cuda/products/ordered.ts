/** Products with the CPU's bits, by our own kernels. */
import { isFloat, widened, type DType } from '../../../dtype.js';
import { LocalArray } from '../../array.js';
import { freeingTemporaries } from '../../temporaries.js';
import { realType, type Stream } from '../launch.js';
import { LANES, runByTeams } from '../teams.js';
import { requireSameShape, requireThat } from '../walk.js';
import { depthOf, formOf, packed, termsOf, type Product, type Terms } from './product.js';

/** `kSide` in `products.cu`. */
const SIDE = 64;
/** With fewer rows or columns, a tile would be nearly empty. */
const LEAST_TILED = 4;
/** The most sums of groups that wait to be joined, unless one group has more. */
const MOST_PARTS = 2 ** 22;

/** What an unfinished sum holds beside `out`. Each has the shape of `out`, if these terms need it. */
export interface Unfinished extends Terms {
  readonly open?: LocalArray | undefined;
  readonly totals?: LocalArray | undefined;
}

/** One launch over all the groups, and one that joins them. The addresses are 0 where there is no such state. */
function addGroups(stream: Stream, product: Product, terms: Terms, open: readonly number[], totals: number): void {
  const [{ out }, { chain, group, first, length }, depth] = [product, terms, depthOf(product)];
  const form = formOf(product);
  const { batch, rows, columns, steps } = form;
  const groups = depth === 0 ? 1 : Math.ceil((first + depth) / group) - Math.floor(first / group);
  const [type, totalType] = isFloat(out.dtype) ? [realType(out.dtype), 'double'] : ['uint64_t', 'uint64_t'];
  const joins = depth > 0 && length > group;
  const parts = joins ? out.device.allocate(groups * out.size * (type === 'float' ? 4 : 8)).address : 0;
  const parameters = [packed(product, form, terms), open, parts];
  if (Math.min(rows, columns) >= LEAST_TILED) {
    const tiles = batch.size * Math.ceil(rows / SIDE) * Math.ceil(columns / SIDE);
    stream.run('products', `sw::multiplyTiles<${type}>`, stream.gridFor(groups * tiles, 1), parameters);
  } else {
    const across = columns > rows ? steps[2][1] === 1 : steps[1][0] === 1;
    const work = { count: groups * out.size, length: depth > 2 * chain ? LANES : 1, across };
    runByTeams(stream, 'products', `sw::multiplyCells<${type}>`, work, parameters);
  }
  if (joins)
    stream.run('products', `sw::joinGroups<${type}, ${totalType}>`, stream.gridFor(out.size), parameters, totals);
}

export function multiplyInOrder(stream: Stream, product: Product, terms: Unfinished): void {
  const [{ out }, { chain, group, first, length }] = [product, terms];
  const end = first + depthOf(product);
  requireThat(first >= 0 && end <= length, 'the terms lie outside the sum');
  if (out.size === 0) return;
  const [openBefore, openAfter] = [first, end].map((k) => first < end && k % chain !== 0 && k < length);
  const [totalBefore, totalAfter] = [first, end].map((k) => first < end && k >= group && k < length);
  const given = (state: LocalArray | undefined, dtype: DType): LocalArray => {
    requireThat(state?.dtype === dtype, 'the state does not fit the sums');
    requireSameShape(state, out);
    return state;
  };
  const fresh = (dtype: DType): LocalArray => LocalArray.empty(out.device, out.shape, dtype);
  const addressOf = (array: LocalArray | false): number => (array ? stream.addressOf(array) : 0);

  const perRound = group * Math.ceil(MOST_PARTS / out.size);
  const cutAfter = (k: number): number => Math.min(end, k - (k % group) + perRound);
  const wide = widened(out.dtype);
  const [before, after] = [openBefore && given(terms.open, wide).contiguous(), openAfter && fresh(wide)];
  const totals = totalBefore
    ? given(terms.totals, 'float64').contiguous()
    : (totalAfter || cutAfter(first) < end) && fresh('float64');
  let k = first;
  do {
    const [from, to] = [k, (k = cutAfter(k))];
    const round = { ...termsOf(product, from - first, to - from), start: from === first ? product.start : undefined };
    const open = [addressOf(from === first && before), addressOf(to === end && after)];
    freeingTemporaries(() => addGroups(stream, round, { ...terms, first: from }, open, addressOf(totals)));
  } while (k < end);
  if (after) given(terms.open, wide).assign(after);
  if (totalAfter && totals && totals !== terms.totals) given(terms.totals, 'float64').assign(totals);
}
