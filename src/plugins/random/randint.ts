import {
  attr,
  defineComposite,
  defineOp,
  factoryRule,
  integerRange,
  isFloat,
  type Draw,
  type DType,
  type Scalar,
} from '../../kit.js';
import { attrsLike } from '../factories/like.js';
import { badArgument, requireScalar } from './arguments.js';
import { placeOf } from './place.js';

/** A float dtype holds every integer up to 2 to this power. */
const DIGITS: Partial<Record<DType, bigint>> = { float16: 11n, bfloat16: 8n, float32: 24n, float64: 53n };

function problemWith(low: Scalar, high: Scalar, dtype: DType): string | undefined {
  for (const [name, value] of Object.entries({ low, high })) {
    if (typeof value === 'number' && !Number.isInteger(value)) return `${name} is ${value}. Pass a whole number.`;
  }
  if (low >= high) return `low is ${low} and high is ${high}, which leaves no value. Pass a high above low.`;
  // Beyond this range a float dtype would round, and favour some values.
  const [least, most] = isFloat(dtype) ? [-(1n << DIGITS[dtype]!), 1n << DIGITS[dtype]!] : integerRange(dtype);
  if (BigInt(low) >= least && BigInt(high) - 1n <= most) return undefined;
  return `low is ${low} and high is ${high}, but ${dtype} holds every integer only from ${least} to ${most}. Use a narrower range or a wider dtype.`;
}

function boundsSample(draw: Draw, dtype: DType): (Scalar | null)[] {
  if (dtype === 'int64' && draw.bool()) return [-(2n ** 62n) - 3n, 2n ** 62n];
  return [draw.pick([null, 0, 1, null, -3]), dtype === 'bool' ? 2 : draw.pick([2, 7, 100, 5, 1])];
}

export const randint = defineOp({
  name: 'randint',
  summary: 'Integers from `low`, by default 0, to `high` - 1, each exactly as likely as any other.',
  inputs: ['low?', 'high'],
  attrs: { shape: attr.shape, dtype: attr.dtype.default('int64') },
  signatures: ['high, shape', 'low!, high, shape'],
  method: false,

  infer_layout(inputs, { shape, dtype, layout }) {
    requireScalar('low', inputs[0]);
    requireScalar('high', inputs[1]);
    return factoryRule(inputs, shape, dtype, layout);
  },

  check([low, high], { dtype }) {
    const problem = problemWith(low?.item() ?? 0, high.item(), dtype);
    return problem === undefined ? undefined : badArgument(problem);
  },

  draws: ({ outputs }) => 2 * outputs[0].size,

  kernel([low, high], _attrs, site) {
    const [out, least] = [site.empty(), BigInt(low?.item() ?? 0)];
    site.device.launch('randint', [out], [least, BigInt(high.item()) - least, ...placeOf(site, site.outputs[0])]);
    return out;
  },

  vjp: () => [],
  saves: [],

  samples(draw) {
    const dtype = draw.bool() ? draw.dtype() : 'int64';
    return { inputs: boundsSample(draw, dtype), attrs: { shape: draw.shape(), dtype } };
  },
});

export const randintLike = defineComposite({
  name: 'randintLike',
  summary: '`randint` with the shape, dtype and layout of `input`.',
  inputs: ['input', 'low?', 'high'],
  attrs: { dtype: attr.dtype.optional() },
  signatures: ['input, high', 'input, low!, high'],
  method: false,
  random: true,
  compose: ([input, low, high], attrs, call) => call('randint', [low, high], { ...attrs, ...attrsLike(input, attrs) }),
  samples(draw) {
    const [input, dtype] = [draw.tensor(), draw.bool() ? draw.dtype() : undefined];
    return { inputs: [input, ...boundsSample(draw, dtype ?? input.dtype)], attrs: { dtype } };
  },
});
