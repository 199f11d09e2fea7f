import { describe, expect, it } from 'vitest';
import { createRuntime, type DType, type ErrorCode, type Tensor } from '../../src/index.js';
import { assertRefuses } from '../suites/suite.js';

const sw = createRuntime({ threads: 3 });
const counting = (...shape: number[]) =>
  sw
    .arange(
      shape.reduce((a, b) => a * b, 1),
      { dtype: 'float32' },
    )
    .reshape(shape);
const arrays = (tensors: Tensor[]) => tensors.map((tensor) => tensor.toArray());

describe('views', () => {
  it('have the strides and offsets that PyTorch gives', () => {
    const x = counting(2, 3, 4);
    const place = (view: Tensor) => [view.shape, view.stride(), view.storageOffset()].join(' | ');
    expect(place(x.movedim(0, -1))).toBe('3,4,2 | 4,1,12 | 0');
    expect(place(x.T)).toBe('4,3,2 | 1,4,12 | 0');
    expect(place(x.mT.slice(1, 1, null, 2))).toBe('2,2,3 | 12,2,4 | 1');
    expect(place(x.narrow(1, -1, 1).expand(5, -1, 7, -1))).toBe('5,2,7,4 | 0,12,0,1 | 8');
    expect(place(x.select(0, 1).unfold(1, 2, 2))).toBe('3,2,2 | 4,2,1 | 12');
    expect(place(x.permute(2, 0, 1).view(4, 6))).toBe('4,6 | 1,4 | 0');
  });

  it('follow their own base when one call is repeated on bases that lie differently', () => {
    const x = counting(3, 2, 2);
    const bases = [counting(2, 2), x.select(0, 1), x.select(0, 2), x.select(0, 2).T, counting(2, 2).neg()];
    const lastRows = bases.flatMap((base) => [base.select(0, 1), base.select(0, 1)]);
    const expected = [
      [2, 3],
      [6, 7],
      [10, 11],
      [9, 11],
      [-2, -3],
    ];
    expect(arrays(lastRows)).toEqual(expected.flatMap((row) => [row, row]));
  });

  it('split as PyTorch does, also at the edges', () => {
    expect(arrays(counting(5).chunk(4))).toEqual([[0, 1], [2, 3], [4]]);
    expect(arrays(counting(5).tensorSplit(4))).toEqual([[0, 1], [2], [3], [4]]);
    expect(arrays(counting(5).tensorSplit([3, 1, -1]))).toEqual([[0, 1, 2], [], [1, 2, 3], [4]]);
    const empty = counting(0);
    const counts = [empty.split(0), empty.split(2), empty.split([]), empty.chunk(3), empty.unbind()].map(
      (list) => list.length,
    );
    expect(counts).toEqual([1, 1, 0, 3, 0]);
  });

  it('take a step or a stride of any size', () => {
    expect(counting(3, 4).slice(0, 1, null, Number.MAX_SAFE_INTEGER).toArray()).toEqual([[4, 5, 6, 7]]);
    expect(counting(3, 4).unfold(0, 1, Number.MAX_SAFE_INTEGER).flatten().toArray()).toEqual([0, 1, 2, 3]);
    expect(counting(3).asStrided([0, 2], [9, 9], 100).shape).toEqual([0, 2]);
  });

  it('asStrided counts in the storage, not in the order of the view', () => {
    const rows = counting(4, 3).narrow(0, 1, 2);
    expect(rows.T.asStrided([2, 2], [2, 1]).flatten().toArray()).toEqual([3, 4, 5, 6]);
    expect(rows.asStrided([2], [3], 5).toArray()).toEqual([5, 8]);
  });

  it('contiguous copies only when it must, and clone always', () => {
    const x = counting(2, 3);
    expect(x.contiguous()).toBe(x);
    for (const copy of [x.T.contiguous(), x.T.clone(), x.clone(), x.T.reshape(6)])
      expect([copy.sharesStorage(x), copy.isContiguous()]).toEqual([false, true]);
  });

  const x = counting(2, 3);
  it.each<[ErrorCode, RegExp, () => unknown]>([
    ['OUT_OF_RANGE', /^transpose: dim1 is 2/, () => x.transpose(0, 2)],
    ['INVALID_ARGUMENT', /^permute: dims is \[0, -2\], which repeats/, () => x.permute(0, -2)],
    ['SHAPE', /^permute: dims is \[0\]/, () => x.permute(0)],
    ['INVALID_ARGUMENT', /^movedim: .* same number/, () => x.movedim([0, 1], 0)],
    ['SHAPE', /^t: input has 3 dims/, () => x.unsqueeze(0).t()],
    ['SHAPE', /^mT: input has 1 dim/, () => x.flatten().mT],
    ['OUT_OF_RANGE', /^narrow: start is 2 and length is 2/, () => x.narrow(1, 2, 2)],
    ['OUT_OF_RANGE', /^select: index is -3/, () => x.select(0, -3)],
    ['SHAPE', /^select: input is 0-d/, () => x.sum().select(0, 0)],
    ['INVALID_ARGUMENT', /^slice: step is -1/, () => x.slice(0, 0, 2, -1)],
    ['SHAPE', /^expand: .* only lengths of 1/, () => x.expand(4, 3)],
    ['SHAPE', /^expand: .* Use -1 only/, () => x.expand(-1, 2, 3)],
    ['SHAPE', /^split: splitSizeOrSections is \[1, 1\]/, () => x.split([1, 1], 1)],
    ['SHAPE', /^split: splitSizeOrSections is 0/, () => x.split(0)],
    ['TOO_LARGE', /^tensorSplit: there would be 1000000000 pieces/, () => x.tensorSplit(1e9)],
    ['TOO_LARGE', /^unbind: there would be/, () => x.expand(1e9, 2, 3).unbind()],
    ['SHAPE', /^hsplit: indices is 2/, () => x.hsplit(2)],
    ['SHAPE', /^vsplit: input has shape \[6\]/, () => x.flatten().vsplit(2)],
    ['SHAPE', /^unfold: size is 4/, () => x.unfold(1, 4, 1)],
    ['OUT_OF_RANGE', /^asStrided: .* places 1 up to 7/, () => x.asStrided([2, 3], [3, 1], 1)],
    ['SHAPE', /^asStrided: .* does not fill one range/, () => x.narrow(1, 0, 2).asStrided([2], [1])],
    ['SHAPE', /^view: .* strides \[1, 3\]/, () => x.T.view(6)],
    ['OVERLAP', /^add_: several elements/, () => x.unfold(1, 2, 1).add_(1)],
    [
      'OVERLAP',
      /^copy_: src partly overlaps/,
      () =>
        x
          .flatten()
          .slice(0, 1)
          .copy_(x.flatten().slice(0, 0, -1)),
    ],
  ])('refuse with %s: %s', (code, message, call) => assertRefuses(call, code, message));
});

describe('a transposed copy', () => {
  const shapes = [
    [1, 264, 520],
    [3, 67, 131],
    [2, 9, 300],
    [1, 1040, 1024],
    [5, 3, 400],
  ];
  it.each<DType>(['uint8', 'bfloat16', 'float32', 'float64'])('has every element in its place, for %s', (dtype) => {
    for (const [batch, rows, columns] of shapes) {
      const values = Float32Array.from({ length: batch * rows * columns }, (_, i) => i % 251);
      const got = sw
        .tensor(values, { shape: [batch, rows, columns] })
        .to(dtype)
        .mT.contiguous()
        .data();
      const source = (i: number) =>
        i - (i % (rows * columns)) + (i % rows) * columns + (Math.floor(i / rows) % columns);
      expect(got.length).toBe(values.length);
      expect(values.findIndex((_, i) => got[i] !== values[source(i)])).toBe(-1);
    }
  });
});
