/** The arithmetic of `layerNorm`, `rmsNorm` and their gradients. Ranks that share rows share only sums over them. */
import { local, widened, type LocalArray, type Program } from '../../kit.js';
import { collapsed } from './reducing.js';
import { mapped, rescale, type Rows } from './rows.js';

export interface Standardizing {
  readonly eps: number;
  /** Whether each row's mean is subtracted. */
  readonly centers: boolean;
}

/** Stand-ins for an absent weight and bias, which change no bit. */
const [NO_WEIGHT, NO_BIAS] = [1, -0];

/** A weight or bias as the kernels take it: dense, and in the dtype of the arithmetic. */
function parameter(rows: Rows, input: LocalArray, given: LocalArray | null, neutral: number): LocalArray {
  const dtype = widened(input.dtype);
  return given?.to(dtype).contiguous() ?? local.full(input.device, input.shape.slice(rows.dims[0]), neutral, dtype);
}

function* meanOf(rows: Rows, input: LocalArray, { centers }: Standardizing): Program<LocalArray> {
  if (!centers) return local.full(input.device, collapsed(input.shape, rows.dims), 0, 'float64');
  return rescale(yield* rows.total('sum', [input]), { divisor: rows.count });
}

/** Each row's mean, and the reciprocal of its deviation. */
function* momentsOf(rows: Rows, input: LocalArray, how: Standardizing): Program<[LocalArray, LocalArray]> {
  const mean = yield* meanOf(rows, input, how);
  const squares = yield* rows.totalAbout('sumSquaredDeviations', input, mean);
  return [mean, rescale(squares, { divisor: rows.count, shift: how.eps, exponent: -0.5 })];
}

export function* standardize(
  rows: Rows,
  [input, weight, bias]: readonly [LocalArray, LocalArray | null, LocalArray | null],
  how: Standardizing,
): Program<LocalArray> {
  const affine = [parameter(rows, input, weight, NO_WEIGHT), parameter(rows, input, bias, NO_BIAS)] as const;
  if (rows.fuses(input))
    return mapped('normalizeRows', [input, ...affine], rows.dtype, [rows.dims[0], how.eps, Number(how.centers)]);
  return mapped('normalize', [input, ...(yield* momentsOf(rows, input, how)), ...affine], rows.dtype);
}

/** The input's gradient, and the terms whose sum over the rows is the weight's. The moments are worked out again. */
export function* standardizeBackward(
  rows: Rows,
  [grad, input, given]: readonly [LocalArray, LocalArray, LocalArray | null],
  how: Standardizing,
): Program<LocalArray[]> {
  const { site } = rows;
  const weight = parameter(rows, input, given, NO_WEIGHT);
  if (rows.fuses(input)) {
    const outputs = [site.empty(0), site.empty(1)] as const;
    const scalars = [rows.dims[0], how.eps, Number(how.centers)] as const;
    site.device.launch('normalizeBackwardRows', [...outputs, grad, input, weight], scalars);
    return [...outputs];
  }
  const [mean, scale] = yield* momentsOf(rows, input, how);
  const [one, zero] = [NO_WEIGHT, NO_BIAS].map((value) => local.scalar(site.device, value, weight.dtype));
  const unit = mapped('normalize', [input, mean, scale, one, zero], weight.dtype);
  const weighted = site.call('mul', [grad, weight]);
  const drift = yield* meanOf(rows, weighted, how);
  const stretch = rescale(yield* rows.total('sumProducts', [weighted, unit]), { divisor: rows.count });
  return [
    mapped('normalizeBackward', [weighted, unit, drift, stretch, scale], rows.dtype),
    site.call('mul', [grad, unit]).to(site.outputs[1].dtype),
  ];
}
