/**
 * Products that keep their exponents apart. A rank's factors may multiply to far more or less than a float64 holds,
 * although the whole row's do not.
 */
import { foldDims, local, range, sizeOf, type LocalArray, type Program, type Rank } from '../../kit.js';
import { collapsed } from './reducing.js';

/** `mantissas * 2 ** exponents`, both float64. A mantissa is 0, not finite, or from 1/2 to 2 in size. */
interface Scaled {
  readonly mantissas: LocalArray;
  readonly exponents: LocalArray;
}

/** So many mantissas multiply to a normal float64. */
const RUN = 1000;
const GREATEST_EXPONENT = 1023;

function split({ call }: Rank, values: LocalArray): Scaled {
  const logs = call('nanToNum', [call('log2', [call('abs', [values])])], { nan: 0, posinf: 0, neginf: 0 });
  const exponents = call('floor_', [call('clampMax_', [logs, GREATEST_EXPONENT])]);
  return { mantissas: call('div', [values, call('exp2', [exponents])]), exponents };
}

/** In two steps, each by a finite power that is not 0, so that a mantissa of 0 or infinity stays what it is. */
function joined({ call }: Rank, { mantissas, exponents }: Scaled): LocalArray {
  const bounded = call('clamp', [exponents, -2 * GREATEST_EXPONENT, 2 * GREATEST_EXPONENT]);
  const half = call('floor_', [call('div', [bounded, 2])]);
  return call('mul', [call('mul', [mantissas, call('exp2', [half])]), call('exp2', [call('sub', [bounded, half])])]);
}

/** The product of each row of a matrix, as a column. */
function ofRows(rank: Rank, { mantissas, exponents }: Scaled): Scaled {
  const [rows, length] = mantissas.shape;
  const runs = Math.ceil(length / RUN) || 1;
  const width = Math.ceil(length / runs);
  const padded = local.full(rank.device, [rows, runs * width], 1, 'float64');
  padded.narrow(1, 0, length).assign(mantissas);
  const products = foldDims('prod', padded.reshape([rows, runs, width]), [2], 'float64', 'float64');
  const parts = split(rank, products.reshape([rows, runs]));
  const rest = runs > 1 ? ofRows(rank, parts) : parts;
  return { ...rest, exponents: rank.call('add', [rest.exponents, local.sum(exponents, { dim: 1, keepdim: true })]) };
}

/** The float64 products along `dims`, which stay at length 1, of rows that the ranks along `axes` share. */
export function* productAcross(
  rank: Rank,
  input: LocalArray,
  dims: readonly number[],
  axes: readonly string[],
): Program<LocalArray> {
  const kept = range(input.ndim).filter((d) => !dims.includes(d));
  const lengths = [kept, dims].map((some) => sizeOf(some.map((d) => input.shape[d])));
  const matrix = input
    .permute([...kept, ...dims])
    .clone('float64')
    .reshape(lengths);
  const own = ofRows(rank, split(rank, matrix));
  const all = yield* rank.allStack(rank.call('cat', [own.mantissas, own.exponents], { dim: 1 }), axes);
  const [mantissas, exponents] = [0, 1].map((column) => all.select(2, column).permute([1, 0]));
  return joined(rank, ofRows(rank, { mantissas, exponents })).reshape(collapsed(input.shape, dims));
}
