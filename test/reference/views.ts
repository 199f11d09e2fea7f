import { at, build, sizeOf, wrap, type Plain } from './plain.js';

type Dims = number | number[];

const count = (length: number) => Array.from({ length }, (_, i) => i);

function withShape(x: Plain, lengths: readonly number[]): Plain {
  const known = sizeOf(lengths.filter((length) => length !== -1));
  return { ...x, shape: lengths.map((length) => (length === -1 ? x.values.length / known : length)) };
}

function permuted(x: Plain, order: readonly number[]): Plain {
  const shape = order.map((d) => x.shape[d]);
  return build(shape, x.dtype, (index) =>
    at(
      x,
      x.shape.map((_, d) => index[order.indexOf(d)]),
    ),
  );
}

function swapped(x: Plain, first: number, second: number): Plain {
  const [a, b] = [wrap(first, x.shape.length), wrap(second, x.shape.length)];
  return permuted(
    x,
    x.shape.map((_, d) => (d === a ? b : d === b ? a : d)),
  );
}

/** The listed indices of a dim. */
export function taken(x: Plain, dim: number, picks: readonly number[]): Plain {
  return build(x.shape.with(dim, picks.length), x.dtype, (index) => at(x, index.with(dim, picks[index.at(dim)!])));
}

export interface Bounds {
  dim: number;
  start?: number | null;
  end?: number | null;
  step?: number;
}

/** The indices of a slice. JavaScript clamps bounds as Python does. */
export function picksOf(x: Plain, { dim, start, end, step = 1 }: Bounds): number[] {
  return count(x.shape.at(dim)!)
    .slice(start ?? undefined, end ?? undefined)
    .filter((_, i) => i % step === 0);
}

const sliced = (x: Plain, bounds: Bounds) => taken(x, bounds.dim, picksOf(x, bounds));

function selected(x: Plain, dim: number, index: number): Plain {
  return { ...taken(x, dim, [count(x.shape.at(dim)!).at(index)!]), shape: x.shape.toSpliced(dim, 1) };
}

function inPieces(x: Plain, dim: number, sizes: readonly number[]): Plain[] {
  const left = count(x.shape.at(dim)!);
  return sizes.map((size) => taken(x, dim, left.splice(0, size)));
}

function sections(x: Plain, dim: number, given: Dims): Plain[] {
  if (typeof given !== 'number') return [0, ...given].map((start, k) => sliced(x, { dim, start, end: given[k] }));
  const dealt = count(given).map((k) => count(x.shape.at(dim)!).filter((i) => i % given === k).length);
  return inPieces(x, dim, dealt);
}

function expanded(x: Plain, lengths: readonly number[]): Plain {
  const shape = lengths.map((length, d) => (length === -1 ? x.shape.at(d - lengths.length)! : length));
  return build(shape, x.dtype, (index) => at(x, index));
}

const reshape = (x: Plain, { shape }: { shape: number[] }) => withShape(x, shape);
const expand = (x: Plain, { shape }: { shape: number[] }) => expanded(x, shape);
const reversed = (x: Plain) => permuted(x, count(x.shape.length).reverse());

/** Views that move no data on any layout. */
const RESTING = {
  permute: (x: Plain, { dims }: { dims: number[] }) =>
    permuted(
      x,
      dims.map((d) => wrap(d, dims.length)),
    ),
  transpose: (x: Plain, { dim0, dim1 }: Record<string, number>) => swapped(x, dim0, dim1),
  swapaxes: (x: Plain, { axis0, axis1 }: Record<string, number>) => swapped(x, axis0, axis1),
  movedim(x: Plain, { source, destination }: Record<string, Dims>) {
    const ndim = x.shape.length;
    if (ndim === 0) return x;
    const [from, to] = [source, destination].map((dims) => [dims].flat().map((d) => wrap(d, ndim)));
    const order = count(ndim).filter((d) => !from.includes(d));
    for (const d of to.toSorted((a, b) => a - b)) order.splice(d, 0, from[to.indexOf(d)]);
    return permuted(x, order);
  },
  t: reversed,
  T: reversed,
  mT: (x: Plain) => (x.shape.length === 0 ? x : swapped(x, -1, -2)),
  slice: sliced,
  narrow: (x: Plain, { dim, start, length }: Record<string, number>) =>
    taken(x, dim, picksOf(x, { dim, start }).slice(0, length)),
  expand,
  broadcastTo: expand,
  split(x: Plain, { splitSizeOrSections: size, dim }: { splitSizeOrSections: Dims; dim: number }) {
    if (typeof size !== 'number') return inPieces(x, dim, size);
    return inPieces(x, dim, Array(Math.ceil(x.shape.at(dim)! / size) || 1).fill(size));
  },
  chunk(x: Plain, { chunks, dim }: Record<string, number>) {
    const length = x.shape.at(dim)!;
    const pieces = inPieces(x, dim, Array(chunks).fill(Math.ceil(length / chunks)));
    return pieces.filter(({ shape }) => length === 0 || shape.at(dim)! > 0);
  },
  tensorSplit: (x: Plain, { indices, dim }: { indices: Dims; dim: number }) => sections(x, dim, indices),
  hsplit: (x: Plain, { indices }: { indices: Dims }) => sections(x, Math.min(x.shape.length - 1, 1), indices),
  vsplit: (x: Plain, { indices }: { indices: Dims }) => sections(x, 0, indices),
  unsqueeze: (x: Plain, { dim }: { dim: number }) =>
    withShape(x, x.shape.toSpliced(wrap(dim, x.shape.length + 1), 0, 1)),
  clone: (x: Plain) => x,
  contiguous: (x: Plain) => x,
};

const MOVING = {
  reshape,
  reshape_: reshape,
  view: reshape,
  flatten(x: Plain, { startDim, endDim }: Record<string, number>) {
    const [first, last] = [wrap(startDim, x.shape.length), wrap(endDim, x.shape.length)];
    return withShape(x, [
      ...x.shape.slice(0, first),
      sizeOf(x.shape.slice(first, last + 1)),
      ...x.shape.slice(last + 1),
    ]);
  },
  unflatten(x: Plain, { dim, sizes }: { dim: number; sizes: number[] }) {
    const known = sizeOf(sizes.filter((size) => size !== -1));
    return withShape(
      x,
      x.shape.toSpliced(dim, 1, ...sizes.map((size) => (size === -1 ? x.shape.at(dim)! / known : size))),
    );
  },
  squeeze(x: Plain, { dim }: { dim?: Dims }) {
    const named = [dim ?? count(x.shape.length)].flat().map((d) => wrap(d, x.shape.length));
    return withShape(
      x,
      x.shape.filter((length, d) => length !== 1 || !named.includes(d)),
    );
  },
  select: (x: Plain, { dim, index }: Record<string, number>) => selected(x, dim, index),
  unbind: (x: Plain, { dim }: { dim: number }) => count(x.shape.at(dim)!).map((index) => selected(x, dim, index)),
  unfold(x: Plain, { dimension: d, size, step }: Record<string, number>) {
    if (x.shape.length === 0) return build([size], x.dtype, () => x.values[0]);
    const starts = count(x.shape.at(d)! + 1).filter((i) => i % step === 0 && i + size <= x.shape.at(d)!);
    return build([...x.shape.with(d, starts.length), size], x.dtype, (index) => {
      const place = index.pop()!;
      return at(x, index.with(d, starts[index.at(d)!] + place));
    });
  },
  asStrided: (
    x: Plain,
    { size, stride, storageOffset = 0 }: { size: number[]; stride: number[]; storageOffset?: number },
  ) => build(size, x.dtype, (index) => x.values[index.reduce((sum, i, d) => sum + i * stride[d], storageOffset)]),
};

/** What each op of one input does to a plain tensor. */
export const VIEWS = { ...RESTING, ...MOVING } as Record<string, (x: Plain, attrs: never) => Plain | Plain[]>;

export const silent = { collectives: 0 };
const single = { collectives: 1 };
const BUDGETS: Record<string, unknown> = { select: single, unbind: single, unfold: single };

export default {
  ...Object.fromEntries(
    Object.entries(VIEWS).map(([name, view]) => [
      name,
      { reference: ([x]: [Plain], attrs: never) => view(x, attrs), budget: name in RESTING ? silent : BUDGETS[name] },
    ]),
  ),
  expandAs: { reference: ([x, other]: [Plain, Plain]) => expanded(x, other.shape), budget: silent },
};
