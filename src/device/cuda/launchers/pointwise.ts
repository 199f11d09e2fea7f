import { DTYPES, isFloat, type DType } from '../../../dtype.js';
import { LocalArray } from '../../array.js';
import { KERNELS, POINTWISE_KERNELS, type KernelScalar, type PointwiseKernel } from '../../kernels.js';
import { cast, computeType, immediate, real, realType, type Launchers, type Stream } from '../launch.js';
import { requireThat, Walk } from '../walk.js';

type Arrays = readonly (LocalArray | undefined)[];
type Scalars = readonly KernelScalar[];
type Launcher = (stream: Stream, arrays: Arrays, scalars: Scalars) => void;

/** The name of the function in `native/shared/functions` that a kernel applies. */
export function functionFor(kernel: string): string {
  return `sw::fn::${kernel[0].toUpperCase()}${kernel.slice(1)}`;
}

function run(stream: Stream, kernel: string, type: string, arrays: readonly LocalArray[], members: Scalars): void {
  const walk = Walk.over(...arrays);
  const expression = `sw::map<${functionFor(kernel)}, ${type}, ${arrays.length - 1}, ${members.length}>`;
  const scalars = [0, 1, 2].map((k) => real(members[k] ?? 0));
  stream.run('pointwise', expression, stream.gridFor(walk.size), walk, arrays, scalars);
}

/** Applies a function as if in `dtype`. Integers are computed as int64, so they wrap to it before and after. */
export function map(stream: Stream, kernel: string, dtype: DType, arrays: Arrays, members: Scalars = []): void {
  const [out, ...inputs] = arrays as readonly LocalArray[];
  if (isFloat(dtype)) return run(stream, kernel, computeType(dtype), [out, ...inputs], members);
  const wrapped = inputs.map((input) => (input.dtype === 'bool' ? input : cast(input, dtype)));
  const result = out.dtype === dtype || out.dtype === 'bool' ? out : LocalArray.empty(out.device, out.shape, dtype);
  run(stream, kernel, 'int64_t', [result, ...wrapped], members);
  if (result !== out) out.assign(result);
}

/** For a kernel whose first scalar is the dtype to compute in. */
function computed(
  kernel: PointwiseKernel,
  launch: (stream: Stream, dtype: DType, arrays: Arrays, members: Scalars) => void,
): Launcher {
  return (stream, arrays, [code, ...members]) => {
    const dtype = DTYPES[Number(code)];
    requireThat(KERNELS[kernel].dtypes.includes(dtype), `${kernel} is not defined for ${dtype}`);
    launch(stream, dtype, arrays, members);
  };
}

function plain(kernel: PointwiseKernel, ofBools: string = kernel): Launcher {
  return computed(kernel, (stream, dtype, arrays, members) =>
    map(stream, dtype === 'bool' ? ofBools : kernel, dtype, arrays, members),
  );
}

/** For a step of a row's arithmetic, which is computed as its first input is. */
function step(kernel: string): Launcher {
  return (stream, arrays, scalars) => run(stream, kernel, realType(arrays[1]!.dtype), arrays as LocalArray[], scalars);
}

const STEPS = [
  'rescale',
  'shiftedLog',
  'softmax',
  'logSoftmax',
  'softmaxBackward',
  'logSoftmaxBackward',
  'normalize',
  'normalizeBackward',
] as const;

function each<Name extends string>(names: readonly Name[], make: (name: Name) => Launcher): Record<Name, Launcher> {
  return Object.fromEntries(names.map((name) => [name, make(name)])) as Record<Name, Launcher>;
}

export const POINTWISE: Launchers<PointwiseKernel | (typeof STEPS)[number]> = {
  ...each(POINTWISE_KERNELS, (kernel) => plain(kernel)),
  ...each(STEPS, step),
  add: plain('add', 'addBools'),
  bitwiseNot: plain('bitwiseNot', 'notBool'),

  where: (stream, [out, condition, x, other]) =>
    map(stream, 'where', out.dtype, [out, cast(condition, 'bool'), x, other]),
  maskedFill: (stream, [out, x, mask, value]) => map(stream, 'where', out.dtype, [out, cast(mask, 'bool'), value, x]),

  hardtanh: computed('hardtanh', (stream, dtype, arrays, limits) =>
    map(stream, 'clamp', dtype, [...arrays, ...limits.map((limit) => immediate(arrays[0]!.device, Number(limit)))]),
  ),

  round: computed('round', (stream, dtype, arrays, [decimals]) =>
    decimals ? map(stream, 'roundDecimals', dtype, arrays, [decimals]) : map(stream, 'round', dtype, arrays),
  ),

  pow: computed('pow', (stream, dtype, arrays, [takesRoots]) => {
    const [out, x, exponent] = arrays as readonly LocalArray[];
    if (!isFloat(dtype) || exponent.ndim > 0) return map(stream, 'pow', dtype, arrays);
    const walk = Walk.over(out, x);
    stream.run('pointwise', `sw::raise<${realType(dtype)}>`, stream.gridFor(walk.size), walk, arrays, takesRoots);
  }),
};
