import { expect, test } from 'vitest';
import { createRuntime, type DType, type Tensor } from '../../src/index.js';

const sw = createRuntime({ transport: 'embedded' });
const mesh = sw.mesh({ dp: 2, mp: 3 });

test.each<[string, () => Tensor, DType, unknown]>([
  ['zeros takes loose lengths', () => sw.zeros(1, 2), 'float32', [[0, 0]]],
  ['ones takes a list', () => sw.ones([2], { dtype: 'bool' }), 'bool', [true, true]],
  ['a whole fill value gives int64', () => sw.full([1], 2), 'int64', [2n]],
  ['a fraction gives float32', () => sw.full([], 0.5), 'float32', 0.5],
  ['float64 gets the fill value unrounded', () => sw.full([], 0.1, { dtype: 'float64' }), 'float64', 0.1],
  ["fullLike keeps its input's dtype", () => sw.ones([1], { dtype: 'int8' }).fullLike(2.7), 'int8', [2]],
  ['eye may be wide', () => sw.eye(1, 2), 'float32', [[1, 0]]],
  ['one step is the start', () => sw.linspace(2, 10, 1), 'float32', [2]],
  ['both ends are exact', () => sw.linspace(0.1, 0.7, 2, { dtype: 'float64' }), 'float64', [0.1, 0.7]],
  ['the span may overflow', () => sw.linspace(-1e308, 1e308, 3, { dtype: 'float64' }), 'float64', [-1e308, 0, 1e308]],
  ['integer ends are truncated first', () => sw.linspace(-2.5, 10.5, 4, { dtype: 'int32' }), 'int32', [-2, 2, 6, 10]],
])('%s', (_name, make, dtype, values) => {
  const made = make();
  expect([made.dtype, made.toArray()]).toEqual([dtype, values]);
});

test.each<[() => Tensor, RegExp]>([
  [() => sw.zeros(-1), /^zeros: shape is \[-1\]/],
  [() => sw.full([1], 300, { dtype: 'int8' }), /^full: fillValue is 300, which int8 cannot hold/],
  [() => sw.ones(1).fullLike(sw.ones(1)), /^fullLike: fillValue has shape \[1\]/],
  [() => sw.linspace(0, 1, 2, { dtype: 'bool' }), /^linspace: dtype is 'bool'/],
  [() => sw.linspace(0, 300, 2, { dtype: 'int8' }), /^linspace: start is 0 and end is 300/],
  [() => sw.eye(2 ** 20), /^eye: .* takes 4398046511104 bytes on one rank/],
])('%s is refused', (make, message) => expect(make).toThrow(message));

test("the Like forms keep their input's axes and cuts", () => {
  const layout = mesh.layout('dp', 'mp').withCuts(0, [0, 4, 5]);
  const x = sw.eye(5, { layout });
  for (const like of [x.zerosLike(), x.onesLike({ dtype: 'int8' }), x.emptyLike(), x.fullLike(3)])
    expect(String(like.layout)).toBe(String(layout));
});

test('the Like forms leave a pending sum pending, and are not pending themselves', () => {
  const pending = sw.eye(3, { layout: mesh.layout('dp', 'mp') }).sum(0);
  const { result, collectives } = sw.trace(() => pending.onesLike());
  expect(collectives).toEqual([]);
  expect([pending.layout.partial?.op, result.layout.partial, result.toArray()]).toEqual(['sum', undefined, [1, 1, 1]]);
});
