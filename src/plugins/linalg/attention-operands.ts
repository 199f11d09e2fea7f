/** The shapes, dtypes and layouts of attention's inputs, which its fused and plain forms share. */
import {
  broadcastShapes,
  isFloat,
  range,
  ShardwiseError,
  show,
  type Draw,
  type DType,
  type Factor,
  type Sample,
  type SampleTensor,
  type Shape,
} from '../../kit.js';
import { broadcastFactors, checkBroadcastsTo } from './broadcast.js';
import { checkFactorDTypes, drawFactor, mostly } from './gemm.js';

/** Query, key, value and mask. */
export type Operands<T> = readonly [T, T, T, T | null];

interface Described {
  readonly shape: Shape;
  readonly dtype: DType;
}

/** Refuses inputs that do not fit each other, and returns the leading dims of the output. */
export function checkedBatch([query, key, value, mask]: Operands<Described>): Shape {
  const shapes = [query.shape, key.shape, value.shape];
  const [q, k, v] = shapes;
  if (shapes.some(({ length }) => length < 2) || q.at(-1) !== k.at(-1) || k.at(-2) !== v.at(-2)) {
    throw new ShardwiseError(
      'SHAPE',
      `query, key and value have shapes ${shapes.map(show).join(', ')}. Pass [..., L, E], [..., S, E] and [..., S, Ev].`,
    );
  }
  if (!isFloat(query.dtype)) throw new ShardwiseError('DTYPE', `query is ${query.dtype}. Pass a float tensor.`);
  checkFactorDTypes(['query', 'key', 'value'], [query, key, value]);
  const batch = broadcastShapes(...shapes.map((shape) => shape.slice(0, -2)));
  if (!mask) return batch;
  if (!['bool', 'float32', query.dtype].includes(mask.dtype)) {
    throw new ShardwiseError('DTYPE', `attnMask is ${mask.dtype}. Pass bool, float32 or the dtype of query.`);
  }
  checkBroadcastsTo('attnMask', mask.shape, [...batch, q[q.length - 2], k[k.length - 2]]);
  return batch;
}

/** The factors of the batch, and of each input: `l` counts queries, `s` keys, and `e` and `f` features. */
export function factorsOf(operands: Operands<Described>): { batch: Factor[]; inputs: (Factor | null)[][] } {
  const [query, key, value, mask] = operands;
  const lengths = checkedBatch(operands);
  const batch = range(lengths.length);
  const factors = (own: Shape, last: Shape, names: Factor[]): (Factor | null)[] =>
    broadcastFactors(own, [...lengths, ...last], [...batch, ...names]);
  const matrices = ({ shape }: Described, ...names: Factor[]): (Factor | null)[] =>
    factors(shape, shape.slice(-2), names);
  const scores = [query.shape.at(-2)!, key.shape.at(-2)!];
  return {
    batch,
    inputs: [
      matrices(query, 'l', 'e'),
      matrices(key, 's', 'e'),
      matrices(value, 's', 'f'),
      factors(mask?.shape ?? [], scores, ['l', 's']),
    ],
  };
}

export function drawAttention(draw: Draw): Sample & { readonly inputs: Operands<SampleTensor> } {
  const batch = draw.shape({ maxDims: 2, maxLength: 3 });
  const [l, s, e, f] = [draw.int(0, 5), draw.int(0, 5), draw.int(0, 3), draw.int(0, 3)];
  const dtype = mostly(draw, draw.dtype('float'), 'int32');
  const leading = (): Shape => (draw.bool() ? draw.broadcastable(batch) : batch);
  const shapes = [
    [...leading(), l, e],
    [...leading(), s, mostly(draw, e, e + 1)],
    [...leading(), s, f],
  ];
  const [query, key, value] = shapes.map((shape) => drawFactor(draw, shape, dtype));
  const maskDType = draw.pick([null, 'bool', dtype, 'float32']);
  const scores = [...broadcastShapes(...shapes.map((shape) => shape.slice(0, -2))), l, s];
  const mask = maskDType && drawFactor(draw, draw.bool() ? draw.broadcastable(scores) : [l, s], maskDType);
  return { inputs: [query, key, value, mask], attrs: { isCausal: draw.bool(), scale: draw.pick([0.5, -1, 0.25]) } };
}
