import type { DType, Scalar } from '../../src/index.js';
import type { CheckOptions } from '../../src/testing/index.js';
import { at, build, cast, isFloat, promoted, type Plain } from './plain.js';

type Inputs = readonly (Plain | Scalar)[];
type Attrs = Record<'n' | 'm' | 'start' | 'end' | 'step' | 'steps', number> & { shape: number[]; dtype: DType };

/** No factory communicates. */
function factory(reference: (inputs: Inputs, attrs: Attrs) => Plain, referenceEpsilons = 0): CheckOptions {
  return { reference: reference as CheckOptions['reference'], referenceEpsilons, budget: { collectives: 0 } };
}

const filled = (shape: readonly number[], dtype: DType, value: Plain | Scalar) =>
  build(shape, dtype, () => cast(at(value, []), dtype));
const constant = (value: number) => factory((_inputs, { shape, dtype }) => filled(shape, dtype, value));
const like = (fallback?: number) =>
  factory(([input, value = fallback!], { dtype }) => filled((input as Plain).shape, dtype ?? promoted(input), value));

export default {
  arange: factory((_inputs, { start, end, step, dtype }) =>
    build([Math.ceil((end - start) / step) + 0], dtype, ([i]) => start + i * step),
  ),
  zeros: constant(0),
  ones: constant(1),
  empty: constant(0),
  full: factory(([value], { shape, dtype }) => filled(shape, dtype ?? promoted(value), value)),
  zerosLike: like(0),
  onesLike: like(1),
  emptyLike: like(0),
  fullLike: like(),
  eye: factory((_inputs, { n, m = n, dtype }) => build([n, m], dtype, ([i, j]) => Number(i === j))),
  linspace: factory((_inputs, { start, end, steps, dtype }) => {
    const [from, to] = [start, end].map((value) => (isFloat(dtype) ? value : Math.trunc(value)));
    return build([steps], dtype, ([i]) => (i === 0 ? from : (from * (steps - 1 - i) + to * i) / (steps - 1)));
  }, 16),
};
