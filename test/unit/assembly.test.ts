import { describe, expect, it } from 'vitest';
import { createRuntime, type ErrorCode, type Tensor } from '../../src/index.js';
import { assertRefuses } from '../suites/suite.js';

const sw = createRuntime({ threads: 3 });
const counting = (...shape: number[]) =>
  sw
    .arange(
      shape.reduce((a, b) => a * b, 1),
      { dtype: 'float32' },
    )
    .reshape(shape);

describe('assembling tensors', () => {
  it('pads and crops in the order that PyTorch does', () => {
    const x = counting(5);
    expect(x.pad([-3, 3], 'reflect').toArray()).toEqual([3, 4, 3, 2, 1]);
    expect(x.pad([-6, 3], 'reflect').toArray()).toEqual([2, 1]);
    expect(x.pad([-6, 3], 'replicate').toArray()).toEqual([4, 4]);
    expect(x.pad([-2, 2], 'circular').toArray()).toEqual([2, 3, 4, 2, 3]);
    expect(x.pad([2, -2], 'circular').toArray()).toEqual([1, 2, 0, 1, 2]);
    expect(x.to('int32').pad([1, -3], { value: 2.7 }).toArray()).toEqual([2, 0, 1]);
  });

  it('promotes in cat and stack, and lets a tensor of shape [0] join any other', () => {
    const whole = counting(2, 3).to('int64');
    const joined = sw.cat([whole, counting(0)], 1);
    expect([joined.dtype, joined.shape]).toEqual(['float32', [2, 3]]);
    expect(sw.stack([whole, whole.to('float16')], -1).dtype).toBe('float16');
  });

  it('adds up the shifts of one dim, and rolls a tensor as if flat when no dim is named', () => {
    expect(counting(2, 3).roll([1, 1], [1, -1]).flatten().toArray()).toEqual([1, 2, 0, 4, 5, 3]);
    expect(counting(2, 3).roll(-7).flatten().toArray()).toEqual([1, 2, 3, 4, 5, 0]);
  });

  it('returns tensors of their own, which can be written, even where nothing changes', () => {
    const x = counting(2, 3).redistribute(sw.mesh({ a: 2 }).layout(null, 'a'));
    for (const copy of [sw.cat([x]), x.flip([]), x.roll(0), x.roll(1), x.pad([]), x.repeat(1, 1), x.triu(-9)])
      copy.zero_();
    expect(x.flatten().toArray()).toEqual([0, 1, 2, 3, 4, 5]);
  });

  it('computes straight into a layout that is asked for', () => {
    const mesh = sw.mesh({ a: 4 });
    const row = counting(1, 2 ** 8).redistribute(mesh.layout());
    const { result, collectives } = sw.trace(() => row.repeat([8, 1], { layout: mesh.layout('a') }));
    expect([collectives, result.shards()[3].shape]).toEqual([[], [2, 256]]);
  });

  const [rows, columns] = [301, 703];
  it.each<[string, (x: Tensor) => Tensor, (row: number, column: number) => number]>([
    ['flip', (x) => x.flip(0, 1), (i, j) => (rows - 1 - i) * columns + columns - 1 - j],
    ['flip of a view', (x) => x.T.flip(1).T, (i, j) => (rows - 1 - i) * columns + j],
    ['tril', (x) => x.tril(200), (i, j) => (j - i <= 200 ? i * columns + j : 0)],
    ['triu_ through a view', (x) => x.T.triu_(-5).T, (i, j) => (i - j >= -5 ? i * columns + j : 0)],
    ['repeat', (x) => x.narrow(0, 0, 7).narrow(1, 0, 19).repeat(43, 37), (i, j) => (i % 7) * columns + (j % 19)],
  ])('%s is right on enough elements for several threads', (_name, op, expected) => {
    const got = op(counting(rows, columns)).data() as Float32Array;
    expect(got.length).toBe(rows * columns);
    expect(got.findIndex((value, i) => value !== expected(Math.floor(i / columns), i % columns))).toBe(-1);
  });

  const x = counting(2, 3);
  it.each<[ErrorCode, RegExp, () => unknown]>([
    ['INVALID_ARGUMENT', /^cat: tensors is empty/, () => sw.cat([])],
    ['SHAPE', /^cat: tensors\[1\] has shape \[3, 2\]/, () => sw.cat([x, x.T])],
    ['SHAPE', /^cat: tensors\[0\] is 0-d/, () => sw.cat([x.sum()])],
    ['SHAPE', /^stack: tensors\[1\] has shape \[6\]/, () => sw.stack([x, x.flatten()])],
    ['SHAPE', /^pad: pad is \[1\]/, () => x.pad([1])],
    ['SHAPE', /^pad: .* Crop at most/, () => x.pad([-4, 3])],
    ['SHAPE', /^pad: .* Reflect less/, () => x.pad([3, 0], 'reflect')],
    ['SHAPE', /^pad: .* at most once/, () => x.pad([0, 4], 'circular')],
    ['SHAPE', /^pad: .* no edge/, () => counting(2, 0).pad([0, 1], 'replicate')],
    ['INVALID_ARGUMENT', /^pad: value is given/, () => x.pad([1, 0], 'reflect', 1)],
    ['DTYPE', /^pad: value is 300/, () => x.to('uint8').pad([1, 0], 'constant', 300)],
    ['TOO_LARGE', /^pad: /, () => x.pad([2 ** 40, 0])],
    ['INVALID_ARGUMENT', /^flip: dims is \[1, -1\]/, () => x.flip(1, -1)],
    ['INVALID_ARGUMENT', /^roll: shifts is \[1, 1\]/, () => x.roll([1, 1])],
    ['SHAPE', /^repeat: repeats is \[2\]/, () => x.repeat(2)],
    ['INVALID_ARGUMENT', /^tile: dims is \[-1\]/, () => x.tile(-1)],
    ['TOO_LARGE', /^repeat: /, () => x.repeat(2 ** 30, 2 ** 30)],
    ['SHAPE', /^tril: input has shape \[6\]/, () => x.flatten().tril()],
    ['SHAPE', /^sliceScatter: src has shape \[2, 3\]/, () => x.sliceScatter(x, 1, 0, 1)],
    ['OUT_OF_RANGE', /^selectScatter: index is 2/, () => x.selectScatter(counting(3), 0, 2)],
  ])('refuses with %s: %s', (code, message, call) => assertRefuses(call, code, message));
});
