/** Sample inputs for elementwise ops. */
import {
  isFloat,
  type Draw,
  type DType,
  type DTypeKind,
  type Sample,
  type SampleTensor,
  type Scalar,
  type TensorOptions,
} from '../../kit.js';

/** What an op's tensors usually are. Now and then one has any dtype, to reach promotions and refusals. */
export interface Domain extends Pick<TensorOptions, 'min' | 'max'> {
  readonly dtype?: DTypeKind;
}

/** A plain scalar that mostly suits a dtype. */
export function drawScalar(draw: Draw, dtype: DType): Scalar {
  if (draw.int(0, 5) === 5) return draw.pick([true, 0.1, 300, -Infinity, NaN, 1e-60, 1e60]);
  return draw.pick(isFloat(dtype) ? [2, 0, -3, 0.5, 1, -0.3] : [2, 0, -3, 1]);
}

/** A plain scalar or a 0-d tensor. */
export function drawLone(draw: Draw, dtype: DType): Scalar | SampleTensor {
  return draw.int(0, 2) < 2 ? drawScalar(draw, dtype) : draw.tensor({ shape: [], dtype });
}

/** Inputs that broadcast, mostly to the first one's shape and in its dtype, so that they suit an in-place form too. */
export function drawOperands(
  draw: Draw,
  count: number,
  domain: Domain = {},
): [SampleTensor, ...(SampleTensor | Scalar)[]] {
  const rarely = (): boolean => draw.int(0, 5) === 5;
  const shape = draw.shape();
  const first = draw.tensor({
    ...domain,
    shape: rarely() ? draw.broadcastable(shape) : shape,
    dtype: rarely() ? 'all' : (domain.dtype ?? 'all'),
  });
  const rest = Array.from({ length: count - 1 }, () =>
    draw.int(0, 3) === 3
      ? drawScalar(draw, first.dtype)
      : draw.tensor({ ...domain, shape: draw.broadcastable(shape), dtype: rarely() ? 'all' : first.dtype }),
  );
  return [first, ...rest];
}

/** The `samples` of an op without attributes. */
export function operands(count: number, domain?: Domain): (draw: Draw) => Sample {
  return (draw) => ({ inputs: drawOperands(draw, count, domain) });
}

/** The `samples` of an op whose last input is an optional coefficient. */
export function operandsAndCoefficient(count: number, domain?: Domain): (draw: Draw) => Sample {
  return (draw) => {
    const inputs = drawOperands(draw, count, domain);
    return { inputs: [...inputs, draw.bool() ? drawLone(draw, inputs[0].dtype) : null] };
  };
}
