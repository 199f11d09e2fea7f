/** Chooses how to multiply matrices. */
import { isFloat, widened } from '../../../dtype.js';
import { LocalArray } from '../../array.js';
import { chainsFor } from '../../chains.js';
import { freeingTemporaries } from '../../temporaries.js';
import { immediate, type Stream } from '../launch.js';
import { map } from '../launchers/pointwise.js';
import { fitsBlas, multiplyByBlas } from './blas.js';
import { multiplyInOrder } from './ordered.js';
import { depthOf, termsOf, type Product } from './product.js';

/** The most terms that cuBLAS adds at a time, as it promises nothing about the error. Slices are joined in float64. */
const SLICE = 2 ** 16;
/** With fewer results, our kernels take all slices in one launch, and memory bounds them as it would cuBLAS. */
const LEAST_SLICED = 256;

export function multiply(stream: Stream, product: Product, thin: boolean): void {
  const [{ out, start }, length] = [product, depthOf(product)];
  const suitsBlas =
    isFloat(out.dtype) && length > 0 && out.size >= (length > SLICE ? LEAST_SLICED : 1) && fitsBlas(product);
  if (stream.exact || !suitsBlas) return multiplyInOrder(stream, product, { ...chainsFor(thin), length, first: 0 });
  if (length <= SLICE) return multiplyByBlas(stream, product);

  const sums = LocalArray.empty(out.device, out.shape, widened(out.dtype));
  const totals = LocalArray.empty(out.device, out.shape, 'float64').assign(start ?? immediate(out.device, 0));
  for (let first = 0; first < length; first += SLICE) {
    const slice = termsOf(product, first, Math.min(SLICE, length - first));
    freeingTemporaries(() => multiplyByBlas(stream, { ...slice, out: sums }));
    map(stream, 'add', 'float64', [totals, totals, sums]);
  }
  out.assign(totals);
}
