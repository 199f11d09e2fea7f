import { widened } from '../../../dtype.js';
import { LocalArray } from '../../array.js';
import { chainsFor } from '../../chains.js';
import type { KernelScalar } from '../../kernels.js';
import { freeingTemporaries } from '../../temporaries.js';
import { real, realType, type Launchers } from '../launch.js';
import { multiply } from '../products/multiply.js';
import { multiplyInOrder } from '../products/ordered.js';
import type { Product, Terms } from '../products/product.js';
import { runByTeams, workOn } from '../teams.js';
import { broadcast, requireSameShape, requireThat, Rows } from '../walk.js';
import { map } from './pointwise.js';

/** The most elements of `transition`'s hidden layer that exist at a time, unless one row has more. */
const MOST_HIDDEN = 2 ** 23;

/** A view with one more dim of length 1, with `later` dims after it. */
function unsqueezed(array: LocalArray, later: number): LocalArray {
  const at = array.ndim - later;
  requireThat(at >= 0, 'the factors do not fit the output');
  return array.view({
    shape: array.shape.toSpliced(at, 0, 1),
    strides: array.strides.toSpliced(at, 0, 0),
    offset: array.offset,
  });
}

/** A factor with one dim is a vector, and an array shaped like the result then lacks its rows or its columns. */
function likeResult(array: LocalArray, left: LocalArray, right: LocalArray): LocalArray {
  const withColumns = right.ndim > 1 ? array : unsqueezed(array, 0);
  return left.ndim > 1 ? withColumns : unsqueezed(withColumns, 1);
}

function productOf(out: LocalArray, left: LocalArray, right: LocalArray, start?: LocalArray): Product {
  const result = likeResult(out, left, right);
  return {
    out: result,
    left: left.ndim > 1 ? left : unsqueezed(left, 1),
    right: right.ndim > 1 ? right : unsqueezed(right, 0),
    start: start === out ? result : start && likeResult(broadcast(start, out.shape), left, right),
  };
}

function termsFrom([thin, first, length]: readonly KernelScalar[]): Terms {
  return { ...chainsFor(Boolean(thin)), first: Number(first), length: Number(length) };
}

export const PRODUCTS: Launchers<'gemm' | 'gemmPart' | 'pack' | 'transition'> = {
  gemm: (stream, [out, left, right, start], [thin]) =>
    multiply(stream, productOf(out, left, right, start), Boolean(thin)),

  gemmPart(stream, [sums, open, totals, left, right, start], scalars) {
    requireThat(sums.dtype === 'float32' || sums.dtype === 'float64', 'the sums must be float32 or float64');
    const state = { open: likeResult(open, left, right), totals: likeResult(totals, left, right) };
    multiplyInOrder(stream, productOf(sums, left, right, start), { ...termsFrom(scalars), ...state });
  },

  pack: (_stream, [packed, matrix]) => void packed.assign(matrix),

  transition(stream, [out, open, totals, act, lnWeight, lnBias, w1, b1, w2, b2], [eps, ...scalars]) {
    requireSameShape(out, act);
    requireThat(out.ndim === 2, 'act must be a matrix');
    const [[count, cO], cI, terms, thin] = [out.shape, b1.size, termsFrom(scalars), Boolean(scalars[0])];
    const [wide, type] = [widened(out.dtype), realType(out.dtype)];
    // Tensor cores take both factors in 16 bits.
    const between = stream.exact ? wide : w1.dtype;
    const norm = [lnWeight, lnBias].map((vector) => stream.pointerTo(vector, wide, cO));
    const height = Math.ceil(MOST_HIDDEN / Math.max(cO, cI));
    for (let row = 0; row < count; row += height) {
      const length = Math.min(height, count - row);
      const band = (array: LocalArray): LocalArray => (array.size === 0 ? array : array.narrow(0, row, length));
      const layer = (width: number): LocalArray => LocalArray.empty(out.device, [length, width], between);
      freeingTemporaries(() => {
        const [sums, normal, hidden] = [band(out), layer(cO), layer(cI)];
        const rows = Rows.along(1, normal, band(act));
        runByTeams(
          stream,
          'transition',
          `sw::normalizeAct<${type}>`,
          workOn(rows),
          rows,
          normal,
          band(act),
          norm,
          real(eps),
        );
        multiply(stream, { out: hidden, left: normal, right: w1, start: b1 }, thin);
        map(stream, 'relu', wide, [hidden, hidden]);
        const product = { out: sums, left: hidden, right: w2, start: terms.first > 0 ? sums : b2 };
        if (cI === terms.length) multiply(stream, product, thin);
        else multiplyInOrder(stream, product, { ...terms, open: band(open), totals: band(totals) });
      });
    }
  },
};
