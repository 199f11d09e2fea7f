/** The maker of functions of one tensor, without attributes. */
import type { DistributedOp, Tensor } from '../../kit.js';
import { real } from './dtypes.js';
import { withInPlace, type Pointwise } from './pointwise.js';
import { operands, type Domain } from './samples.js';

type Unary = Pointwise<readonly ['input']>;
type Op = DistributedOp<object, readonly ['input']>;
type Derivative = Pick<Unary, 'vjp' | 'saves'>;

/** A gradient that is written in the input. */
export function fromInput(gradient: (grad: Tensor, x: Tensor) => Tensor): Derivative {
  return { saves: ['input'], vjp: (grad, [input]) => [gradient(grad, input)] };
}

/** A gradient that is written in the output. */
export function fromOutput(gradient: (grad: Tensor, y: Tensor) => Tensor): Derivative {
  return { saves: ['output'], vjp: (grad, _inputs, _attrs, { output }) => [gradient(grad, output)] };
}

/** The gradient of a step function. */
export const FLAT = { saves: [], vjp: (): [] => [] } as const;

/** A function of one real number, and its in-place form. `domain` is where samples mostly lie. */
export function unary(name: string, summary: string, rest: Partial<Unary>, domain: Domain = {}): [Op, Op] {
  const [wide, narrow] = [operands(1, { dtype: domain.dtype ?? 'float' }), operands(1, { dtype: 'float', ...domain })];
  return withInPlace({
    name,
    summary,
    inputs: ['input'],
    dtype: real,
    samples: (draw) => (draw.int(0, 2) < 2 ? narrow : wide)(draw),
    ...rest,
  });
}
