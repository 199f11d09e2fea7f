import { expect, test } from 'vitest';
import { Categorical, createRuntime } from '../../src/index.js';

const sw = createRuntime({ seed: 0 });
const mesh = sw.mesh({ dp: 2 });
const x = sw.tensor([1, 5, 3, 6, 2, 4], { shape: [2, 3], layout: mesh.layout(null, 'dp') });

test('a pair of values and indices has their names, and is still a list', () => {
  expect(x.max(1).values.toArray()).toEqual([5, 6]);
  expect(x.min({ dim: 1 }).indices.toArray()).toEqual([0n, 1n]);
  expect(sw.topk(x, 1).indices.toArray()).toEqual([[1n], [0n]]);
  const sorted = x.sort();
  const [values, indices] = sorted;
  expect([values === sorted.values, indices === sorted.indices]).toEqual([true, true]);
});

test('size and stride answer for one dim or for all', () => {
  expect([x.size(), x.size(-1), x.T.stride(), x.T.stride(1)]).toEqual([[2, 3], 3, [1, 3], 3]);
  expect(() => x.stride(2)).toThrow('stride: dim is 2');
  expect(() => x.sum().size(0)).toThrow('has no dims');
});

test('a tensor refuses to be used as a number or as JSON, but prints in a template', () => {
  expect(() => Number(x.sum()) < 100).toThrow('Take its item()');
  expect(() => 1 + (x as never as number)).toThrow('Take its item()');
  expect(() => JSON.stringify({ x })).toThrow('is no JSON');
  expect(`${x}`).toBe(x.toString());
});

test('an error about a tensor leaves out its elements, which differ between processes', () => {
  expect(() => x.softmax(x as never)).toThrow('dim is Tensor float32[2, 3] (null, dp) on {dp: 2}. Pass');
});

test.each(['noGrad', 'trace', 'onLeader'] as const)('%s refuses an async function, which would outlast it', (name) => {
  expect(() => (sw[name] as (body: () => unknown) => unknown)(async () => 1)).toThrow(`${name}: the function is async`);
});

test('a tensor alone is the probs of a Categorical', () => {
  expect(new Categorical(sw.tensor([1, 3])).probs.toArray()).toEqual([0.25, 0.75]);
});

const endless = Array(2 ** 31);
const deepIndex = sw.zeros(Array(16).fill(1), { dtype: 'int64' });

test.each([
  ['an endless list as an attribute', () => x.sum(endless), 'TOO_LARGE'],
  ['an endless list of tensors', () => sw.cat(endless), 'TOO_LARGE'],
  ['an endless list of indices', () => x.set(endless, 1), 'TOO_LARGE'],
  ['an endless list of axes', () => mesh.layout(endless), 'LAYOUT'],
  ['a hole at the end of a list of tensors', () => sw.cat(Object.assign(Array(2), [x])), 'INVALID_ARGUMENT'],
  [
    'a sum of 2^50 expanded elements',
    () =>
      sw
        .ones([1])
        .expand(2 ** 50)
        .sum(),
    'TOO_LARGE',
  ],
  ['a write whose indices pick 17 dims', () => x.clone().set([deepIndex], 1), 'TOO_LARGE'],
  ['the size along an unknown axis', () => mesh.sizeOf(['tp']), 'LAYOUT'],
  ['a trace with a broken span', () => sw.chromeTrace({ spans: [1] } as never), 'INVALID_ARGUMENT'],
])('%s is refused', (_, call, code) => {
  expect(call).toThrow(expect.objectContaining({ code }));
});

test('an empty tensor may have a huge dim', () => {
  const hollow = sw.zeros([0, 2 ** 53 - 1], { dtype: 'float64' });
  expect(hollow.redistribute(mesh.layout(null, 'dp')).shape).toEqual(hollow.shape);
  expect(sw.prepack(hollow)).toBe(hollow);
});
