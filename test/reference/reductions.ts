import type { Budget, BudgetedCall } from '../../src/testing/options.js';
import type { DType, Scalar } from '../../src/index.js';
import { at, broadcast, build, cast, indices, isFloat, isTensor, promoted, wrap, type Plain } from './plain.js';

interface Attrs {
  dim?: number | number[] | null;
  keepdim?: boolean;
  dtype?: DType;
  correction: number;
  p: number;
  normalizedShape: number[];
  eps?: number | null;
}

type Inputs = readonly (Plain | Scalar | null)[];

function dimsOf({ shape }: Plain, dim: Attrs['dim']) {
  const named = [dim ?? []].flat().map((d) => wrap(d, shape.length));
  return [...shape.keys()].filter((d) => named.length === 0 || named.includes(d));
}

/** The elements that differ from the one at `index` only along `dims`, in row-major order. */
function rowThrough(x: Plain, dims: number[], index: number[]) {
  return indices(dims.map((d) => x.shape[d])).map((own) =>
    at(
      x,
      index.map((i, d) => (dims.includes(d) ? own[dims.indexOf(d)] : i)),
    ),
  );
}

function reduced(x: Plain, { dim, keepdim }: Attrs, dtype: DType, reduce: (row: Scalar[]) => Scalar): Plain {
  const dims = dimsOf(x, dim);
  const kept = x.shape.map((length, d) => (dims.includes(d) ? 1 : length));
  const { values } = build(kept, dtype, (index) => reduce(rowThrough(x, dims, index)));
  return { shape: keepdim ? kept : kept.filter((_, d) => !dims.includes(d)), dtype, values };
}

const castTo = (x: Plain, dtype = x.dtype): Plain => ({ ...x, dtype, values: x.values.map((v) => cast(v, dtype)) });
const total = (row: number[]) => row.reduce((a, b) => a + b, 0);
const average = (row: number[]) => total(row) / row.length;

function sumOf(row: Scalar[], dtype: DType) {
  return isFloat(dtype) ? total(row.map(Number)) : row.map(BigInt).reduce((a, b) => a + b, 0n);
}

function productOf(row: Scalar[], dtype: DType) {
  return isFloat(dtype) ? row.map(Number).reduce((a, b) => a * b, 1) : row.map(BigInt).reduce((a, b) => a * b, 1n);
}

const totalDType = (x: Plain, dtype?: DType) => dtype ?? (isFloat(x.dtype) ? x.dtype : 'int64');

function totalling(join: typeof sumOf) {
  return ([input]: Inputs, attrs: Attrs) => {
    const dtype = totalDType(input as Plain, attrs.dtype);
    return reduced(castTo(input as Plain, dtype), attrs, dtype, (row) => cast(join(row, dtype), dtype));
  };
}

function running(join: typeof sumOf) {
  return ([input]: Inputs, attrs: Attrs) => {
    const x = castTo(input as Plain, totalDType(input as Plain, attrs.dtype));
    const dims = dimsOf(x, attrs.dim);
    return build(x.shape, x.dtype, (index) =>
      cast(join(rowThrough(x, dims, index).slice(0, (index[dims[0]] ?? 0) + 1), x.dtype), x.dtype),
    );
  };
}

/** A reduction of floats, which casts to `attrs.dtype` first. */
function overFloats(reduce: (row: number[], attrs: Attrs) => number) {
  return ([input]: Inputs, attrs: Attrs) => {
    const { dtype } = input as Plain;
    const x = castTo(input as Plain, attrs.dtype ?? (isFloat(dtype) ? dtype : 'float32'));
    return reduced(x, attrs, x.dtype, (row) => reduce(row.map(Number), attrs));
  };
}

/** `sign` is 1 for the greatest and -1 for the least. */
function firstExtreme(row: Scalar[], sign: number) {
  const nan = row.findIndex(Number.isNaN);
  return nan >= 0 ? nan : row.findIndex((a) => row.every((b) => (sign > 0 ? a >= b : a <= b)));
}

function extremeOf(row: Scalar[], sign: number) {
  if (typeof row[0] !== 'number') return row[firstExtreme(row, sign)];
  return (sign > 0 ? Math.max : Math.min)(...row.map(Number));
}

function extremes(sign: number) {
  return ([x]: Inputs, attrs: Attrs) => reduced(x as Plain, attrs, (x as Plain).dtype, (row) => extremeOf(row, sign));
}

function positions(sign: number) {
  return ([x]: Inputs, attrs: Attrs) => reduced(x as Plain, attrs, 'int64', (row) => firstExtreme(row, sign));
}

function inAnyForm(sign: number) {
  return (inputs: Inputs, attrs: Attrs) => {
    if (isTensor(inputs[1])) {
      const dtype = promoted(...inputs);
      return build(broadcast(...inputs), dtype, (index) =>
        extremeOf(
          inputs.map((x) => cast(at(x!, index), dtype)),
          sign,
        ),
      );
    }
    const values = extremes(sign)(inputs, attrs);
    return attrs.dim === undefined ? values : [values, positions(sign)(inputs, attrs)];
  };
}

function quantifier(method: 'some' | 'every') {
  return ([input]: Inputs, attrs: Attrs) => {
    const x = input as Plain;
    const dtype = x.dtype === 'uint8' ? 'uint8' : 'bool';
    const isTrue = (value: Scalar) => Number(value) !== 0;
    if (Array.isArray(attrs.dim) && attrs.dim.length === 0) return { ...x, dtype, values: x.values.map(isTrue) };
    return reduced(x, attrs, dtype, (row) => row[method](isTrue));
  };
}

function varianceOf(row: number[], { correction }: Attrs) {
  return total(row.map((x) => (x - average(row)) ** 2)) / Math.max(row.length - correction, 0);
}

function normOf(row: number[], { p }: Attrs) {
  if (p === 0) return row.filter((x) => x !== 0).length;
  if (!Number.isFinite(p)) return (p > 0 ? Math.max : Math.min)(...row.map(Math.abs));
  return total(row.map((x) => Math.abs(x) ** p)) ** (1 / p);
}

function logSumExp(row: number[]) {
  const top = Math.max(...row);
  return Number.isFinite(top) ? top + Math.log(total(row.map((x) => Math.exp(x - top)))) : top;
}

function fromLogSoftmax(finish: (log: number) => number) {
  return ([input]: Inputs, { dim, dtype }: Attrs) => {
    const x = castTo(input as Plain, dtype);
    return build(x.shape, x.dtype, (index) => {
      const row = rowThrough(x, dimsOf(x, dim), index).map(Number);
      const top = Math.max(...row);
      return finish(Number(at(x, index)) - top - Math.log(total(row.map((each) => Math.exp(each - top)))));
    });
  };
}

function normalizing(centerOf: (row: number[]) => number) {
  return ([input, weight, bias]: Inputs, { normalizedShape, eps }: Attrs) => {
    const x = input as Plain;
    const dims = [...x.shape.keys()].slice(-normalizedShape.length);
    const floor = eps ?? (x.dtype === 'float64' ? 2 ** -52 : 2 ** -23);
    return build(x.shape, x.dtype, (index) => {
      const row = rowThrough(x, dims, index).map(Number);
      const center = centerOf(row);
      const unit = (Number(at(x, index)) - center) / Math.sqrt(average(row.map((v) => (v - center) ** 2)) + floor);
      return unit * Number(at(weight ?? 1, index)) + Number(at(bias ?? -0, index));
    });
  };
}

/** No reduction may move its input: only statistics are joined, in this many collectives. */
const joins = (collectives: number) => ({ collectives, kinds: ['allReduce'] as const });
const stacks = { collectives: 1, kinds: ['allGather'] as const };
/** One round for each rank after the first, and a broadcast. */
const relaysFloats = ({ plan }: BudgetedCall): Budget => {
  const { dtype, mesh } = plan!.outputs[0];
  return isFloat(dtype) ? { collectives: mesh.size, kinds: ['sendReceive', 'broadcast'] } : stacks;
};

export default {
  sum: { reference: totalling(sumOf), budget: joins(0) },
  mean: { reference: overFloats(average), budget: joins(0) },
  prod: { reference: totalling(productOf), budget: stacks },
  amax: { reference: extremes(1), budget: joins(0) },
  amin: { reference: extremes(-1), budget: joins(0) },
  max: { reference: inAnyForm(1) },
  min: { reference: inAnyForm(-1) },
  argmax: { reference: positions(1), budget: joins(2) },
  argmin: { reference: positions(-1), budget: joins(2) },
  any: { reference: quantifier('some'), budget: joins(0) },
  all: { reference: quantifier('every'), budget: joins(0) },
  countNonzero: {
    reference: ([x]: Inputs, attrs: Attrs) =>
      reduced(x as Plain, attrs, 'int64', (row) => row.filter((value) => Number(value) !== 0).length),
    budget: joins(0),
  },
  var: { reference: overFloats(varianceOf), budget: joins(2) },
  std: { reference: overFloats((row, attrs) => Math.sqrt(varianceOf(row, attrs))), budget: joins(2) },
  norm: { reference: overFloats(normOf), budget: joins(1) },
  logsumexp: { reference: overFloats(logSumExp), budget: joins(2) },
  cumsum: { reference: running(sumOf), budget: stacks },
  cumprod: { reference: running(productOf), budget: relaysFloats },
  softmax: { reference: fromLogSoftmax(Math.exp), budget: joins(2) },
  logSoftmax: { reference: fromLogSoftmax((log) => log), budget: joins(2) },
  layerNorm: { reference: normalizing(average) },
  rmsNorm: { reference: normalizing(() => 0) },
};
