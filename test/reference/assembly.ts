import type { Scalar } from '../../src/index.js';
import type { BudgetedCall } from '../../src/testing/index.js';
import { at, build, cast, promoted, wrap, type Plain } from './plain.js';
import { picksOf, silent, taken, type Bounds } from './views.js';

type Dims = number | number[];

const modulo = (i: number, length: number) => ((i % length) + length) % length;
const count = (length: number) => Array.from({ length }, (_, i) => i);

function cat(tensors: Plain[], { dim }: { dim: number }): Plain {
  const parts = tensors.filter(({ shape }) => String(shape) !== '0');
  if (parts.length === 0) return { shape: [0], dtype: promoted(...tensors), values: [] };
  const sources = parts.flatMap((part) => count(part.shape.at(dim)!).map((i) => ({ part, i })));
  return build(parts[0].shape.with(dim, sources.length), promoted(...tensors), (index) => {
    const { part, i } = sources[index.at(dim)!];
    return at(part, index.with(dim, i));
  });
}

function stack(tensors: Plain[], { dim }: { dim: number }): Plain {
  const d = wrap(dim, tensors[0].shape.length + 1);
  return build(tensors[0].shape.toSpliced(d, 0, tensors.length), promoted(...tensors), (index) =>
    at(tensors[index[d]], index.toSpliced(d, 1)),
  );
}

function pad([x, value]: [Plain, Plain | Scalar | null], attrs: { pad: number[]; mode: string }): Plain {
  const widths = x.shape.map((_, d) => [0, 1].map((side) => attrs.pad[2 * (x.shape.length - 1 - d) + side] ?? 0));
  const source = (i: number, d: number) => {
    const [length, [left, right]] = [x.shape[d], widths[d]];
    const own = i - left;
    if (attrs.mode === 'reflect') return length - 1 - Math.abs(length - 1 - Math.abs(own));
    if (attrs.mode === 'replicate') return Math.min(Math.max(own, 0), length - 1);
    const kept = count(length).filter((j) => j >= -left && j < length + right);
    return attrs.mode === 'circular' ? kept[modulo(own - kept[0], kept.length)] : own;
  };
  const shape = x.shape.map((length, d) => length + widths[d][0] + widths[d][1]);
  return build(shape, x.dtype, (index) => {
    const from = index.map(source);
    return from.every((i, d) => i >= 0 && i < x.shape[d]) ? at(x, from) : at(value ?? 0, []);
  });
}

function roll([x]: [Plain], { shifts, dims }: { shifts: Dims; dims: Dims }): Plain {
  const [steps, named] = [[shifts].flat(), [dims].flat()];
  if (named.length === 0)
    return { ...x, values: x.values.map((_, i) => x.values[modulo(i - steps[0], x.values.length)]) };
  return named.reduce((y, dim, k) => {
    const length = y.shape.at(dim)!;
    return taken(
      y,
      dim,
      count(length).map((i) => modulo(i - steps[k], length)),
    );
  }, x);
}

function flip([x]: [Plain], { dims }: { dims: Dims }): Plain {
  const named = [dims].flat().map((dim) => wrap(dim, x.shape.length));
  return build(x.shape, x.dtype, (index) =>
    at(
      x,
      index.map((i, d) => (named.includes(d) ? x.shape[d] - 1 - i : i)),
    ),
  );
}

function tiled(x: Plain, counts: number[]): Plain {
  const ndim = Math.max(x.shape.length, counts.length);
  const lengths = count(ndim).map((d) => x.shape.at(d - ndim) ?? 1);
  const shape = lengths.map((length, d) => length * (counts.at(d - ndim) ?? 1));
  return build(shape, x.dtype, (index) =>
    at(
      x,
      index.map((i, d) => i % lengths[d]),
    ),
  );
}

function sliceScatter([x, src]: [Plain, Plain], bounds: Bounds): Plain {
  const picks = picksOf(x, bounds);
  return build(x.shape, x.dtype, (index) => {
    const k = picks.indexOf(index.at(bounds.dim)!);
    return k < 0 ? at(x, index) : cast(at(src, index.with(bounds.dim, k)), x.dtype);
  });
}

function selectScatter([x, src]: [Plain, Plain], { dim, index: chosen }: Record<string, number>): Plain {
  return build(x.shape, x.dtype, (index) =>
    index.at(dim) === modulo(chosen, x.shape.at(dim)!) ? at(src, index.toSpliced(dim, 1)) : at(x, index),
  );
}

const triangle = (side: number) => ({
  reference: ([x]: [Plain], { diagonal }: { diagonal: number }) =>
    build(x.shape, x.dtype, (index) => (side * (index.at(-1)! - index.at(-2)! - diagonal) >= 0 ? at(x, index) : 0)),
  budget: silent,
});

/** At most one exchange between pairs of ranks for each sharded dim. */
const halos = ({ inputs: [input] }: BudgetedCall) => ({
  kinds: ['sendReceive'],
  collectives: input!.dims.filter(({ axes }) => axes.length > 0).length,
});

export default {
  cat: { reference: cat },
  stack: { reference: stack },
  pad: { reference: pad, budget: (call: BudgetedCall) => (call.attrs.mode === 'constant' ? silent : halos(call)) },
  flip: { reference: flip, budget: halos },
  roll: { reference: roll },
  rollDims: { budget: halos },
  repeat: { reference: ([x]: [Plain], { repeats }: { repeats: number[] }) => tiled(x, repeats), budget: halos },
  tile: { reference: ([x]: [Plain], { dims }: { dims: number[] }) => tiled(x, dims), budget: halos },
  sliceScatter: { reference: sliceScatter },
  selectScatter: { reference: selectScatter },
  tril: triangle(-1),
  tril_: triangle(-1),
  triu: triangle(1),
  triu_: triangle(1),
};
