/** `permute` and its kin. Each only says in which order the dims go; a dim takes its sharding with it. */
import {
  attr,
  defineOp,
  permuted,
  range,
  ShardwiseError,
  show,
  wrapDim,
  wrapDims,
  type DistributedOp,
  type Draw,
  type Gradient,
  type Sample,
} from '../../kit.js';

type Hooks<Attrs> = Pick<
  DistributedOp<Attrs, readonly ['input']>,
  'inputs' | 'infer_layout' | 'kernel' | 'view' | 'vjp' | 'saves'
>;

function permuting<Attrs>(orderOf: (ndim: number, attrs: Attrs) => readonly number[]): Hooks<Attrs> {
  return {
    inputs: ['input'],
    infer_layout: ([input], attrs) => [
      { inputs: [input], outputs: [input.with({ dims: orderOf(input.ndim, attrs).map((d) => input.dims[d]) })] },
    ],
    kernel: ([shard], attrs) => shard.view(permuted(shard, orderOf(shard.ndim, attrs))),
    view: (input, attrs) => [permuted(input, orderOf(input.shape.length, attrs))],
    saves: [],
    vjp(grad, _inputs, attrs): Gradient[] {
      const order = orderOf(grad.ndim, attrs);
      return [grad.permute(order.map((_, d) => order.indexOf(d)))];
    },
  };
}

function swapped(ndim: number, first: number, second: number): number[] {
  const order = range(ndim);
  if (first !== second) {
    order[first] = second;
    order[second] = first;
  }
  return order;
}

/** Distinct dims, counted from the front, in the order given. */
export function distinctDims(dims: number | readonly number[], ndim: number, name: string): number[] {
  const wrapped = (typeof dims === 'number' ? [dims] : dims).map((dim) => wrapDim(dim, ndim, name));
  // wrapDims has the refusal of a repeated dim.
  if (wrapped.some((d, i) => wrapped.indexOf(d) < i)) wrapDims(dims, ndim, name);
  return wrapped;
}

/** Some distinct dims in any order, each counted from either end. */
export function drawDims(draw: Draw, ndim: number, count: number): number[] {
  const left = range(ndim);
  return range(count).map(() => left.splice(draw.int(0, left.length - 1), 1)[0] - (draw.bool() ? ndim : 0));
}

function swapSamples(first: string, second: string): (draw: Draw) => Sample {
  return (draw) => {
    const input = draw.tensor({ shape: { maxDims: 4 } });
    return {
      inputs: [input],
      attrs: { [first]: draw.dim(input.shape.length), [second]: draw.dim(input.shape.length) },
    };
  };
}

export const permute = defineOp({
  name: 'permute',
  summary: 'A view with the dims in the given order.',
  attrs: { dims: attr.ints },
  signatures: ['input, ...dims'],
  ...permuting<{ dims: number[] }>((ndim, { dims }) => {
    if (dims.length === ndim) return distinctDims(dims, ndim, 'dims');
    throw new ShardwiseError('SHAPE', `dims is ${show(dims)}, but input has ${ndim} dims. Name each of them once.`);
  }),
  samples(draw) {
    const input = draw.tensor({ shape: { maxDims: 4 } });
    return { inputs: [input], attrs: { dims: drawDims(draw, input.shape.length, input.shape.length) } };
  },
});

export const transpose = defineOp({
  name: 'transpose',
  summary: 'A view with two dims swapped.',
  attrs: { dim0: attr.int, dim1: attr.int },
  ...permuting<{ dim0: number; dim1: number }>((ndim, { dim0, dim1 }) =>
    swapped(ndim, wrapDim(dim0, ndim, 'dim0'), wrapDim(dim1, ndim, 'dim1')),
  ),
  samples: swapSamples('dim0', 'dim1'),
});

export const swapaxes = defineOp({
  name: 'swapaxes',
  summary: 'A view with two dims swapped: `transpose` under the names that NumPy uses.',
  attrs: { axis0: attr.int, axis1: attr.int },
  ...permuting<{ axis0: number; axis1: number }>((ndim, { axis0, axis1 }) =>
    swapped(ndim, wrapDim(axis0, ndim, 'axis0'), wrapDim(axis1, ndim, 'axis1')),
  ),
  samples: swapSamples('axis0', 'axis1'),
});

export const movedim = defineOp({
  name: 'movedim',
  summary: 'A view with the dims of `source` at the places of `destination`. The others keep their order.',
  attrs: { source: attr.dims, destination: attr.dims },
  ...permuting<{ source: number | number[]; destination: number | number[] }>((ndim, { source, destination }) => {
    const [from, to] = [distinctDims(source, ndim, 'source'), distinctDims(destination, ndim, 'destination')];
    if (from.length !== to.length) {
      throw new ShardwiseError(
        'INVALID_ARGUMENT',
        `source is ${show(source)} and destination is ${show(destination)}. Give both the same number of dims.`,
      );
    }
    const others = range(ndim).filter((d) => !from.includes(d));
    return range(ndim).map((d) => (to.includes(d) ? from[to.indexOf(d)] : others.shift()!));
  }),
  samples(draw) {
    const input = draw.tensor({ shape: { maxDims: 4 } });
    const ndim = input.shape.length;
    const count = draw.int(0, ndim);
    const dims = (): number | number[] => (count === 0 ? draw.dim(ndim) : drawDims(draw, ndim, count));
    return { inputs: [input], attrs: { source: dims(), destination: dims() } };
  },
});

export const t = defineOp({
  name: 't',
  summary: 'The transpose of a matrix, as a view. A tensor with fewer dims stays as it is.',
  ...permuting<object>((ndim) => {
    if (ndim <= 2) return range(ndim).reverse();
    throw new ShardwiseError('SHAPE', `input has ${ndim} dims, but a matrix has 2. Use transpose, or mT for a batch.`);
  }),
  samples: (draw) => ({ inputs: [draw.tensor({ shape: { maxDims: draw.int(0, 9) === 9 ? 3 : 2 } })] }),
});

export const T = defineOp({
  name: 'T',
  summary: 'A view with the dims in reverse order. On a tensor it is a property: `x.T`.',
  getter: true,
  ...permuting<object>((ndim) => range(ndim).reverse()),
  samples: (draw) => ({ inputs: [draw.tensor()] }),
});

export const mT = defineOp({
  name: 'mT',
  summary: 'A view with the last two dims swapped. On a tensor it is a property: `x.mT`.',
  getter: true,
  ...permuting<object>((ndim) => {
    if (ndim !== 1) return ndim === 0 ? [] : swapped(ndim, ndim - 2, ndim - 1);
    throw new ShardwiseError('SHAPE', 'input has 1 dim. Pass a matrix, or a batch of them.');
  }),
  samples: (draw) => ({ inputs: [draw.tensor({ shape: { minDims: draw.int(0, 9) === 9 ? 0 : 2, maxDims: 4 } })] }),
});
