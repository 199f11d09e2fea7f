import { describe, expect, it, vi } from 'vitest';
import { Device } from '../../../src/device/device.js';
import type { Tensor } from '../../../src/index.js';
import { attention as reference } from '../../reference/linalg.js';
import {
  expectClose,
  expectRefusal,
  expectSameBits,
  kindsOf,
  OTHER_RUNTIMES,
  plain,
  random,
  sw,
  valuesOf,
  type RandomOptions,
} from './fixtures.js';

type Inputs = [Tensor, Tensor, Tensor];

const mesh = sw.mesh({ a: 2, b: 3 });
const isCausal = true;

/** With the heads behind the sequence in memory, as a transformer has them. */
function inputsOf([batch, heads, l, s, e, f]: number[], options: RandomOptions = {}) {
  const shapes = [
    [batch, l, heads, e],
    [batch, s, heads, e],
    [batch, s, heads, f],
  ];
  return shapes.map((shape, i) => random(shape, i, options).mul(2).transpose(1, 2)) as Inputs;
}

function gradientsOf(out: Tensor, inputs: Tensor[], createGraph = false): Tensor[] {
  return sw.grad([out.mul(random(out.shape, 9, { dtype: out.dtype })).sum()], inputs, { createGraph });
}

describe('scaledDotProductAttention', () => {
  const [zeros, identity] = [sw.zeros([3, 2]), sw.eye(3)];

  it('puts the causal diagonal at the first query and the first key', () => {
    const out = sw.scaledDotProductAttention(sw.zeros([2, 2]), zeros, identity, { isCausal });
    expect(valuesOf(out)).toEqual([1, 0, 0, 0.5, 0.5, 0]);
  });

  it('gives zeros to a query whose keys are all masked, on any mesh', () => {
    const mask = sw.tensor([
      [true, false, true],
      [false, false, false],
    ]);
    for (const keys of [zeros, zeros.redistribute(mesh.layout('b'))]) {
      expect(valuesOf(sw.scaledDotProductAttention(sw.zeros([2, 2]), keys, identity, mask))).toEqual([
        0.5, 0, 0.5, 0, 0, 0,
      ]);
    }
  });

  it('does not overflow, and lets a NaN score through', () => {
    const [query, key] = [sw.tensor([[1e4], [NaN]]), sw.tensor([[1], [2], [-3]])];
    expect(valuesOf(sw.scaledDotProductAttention(query, key, identity))).toEqual([0, 1, 0, NaN, NaN, NaN]);
  });

  it.each([
    { dtype: 'float32', tolerance: 2e-6, isCausal: true, mask: undefined },
    { dtype: 'float64', tolerance: 1e-14, isCausal: true, mask: 'bool' },
    { dtype: 'bfloat16', tolerance: 2 ** -8, isCausal: false, mask: 'float' },
  ] as const)('agrees with the reference over several blocks in $dtype', ({ dtype, tolerance, isCausal, mask }) => {
    const inputs = inputsOf([1, 2, 35, 21, 9, 5], { dtype });
    const terms = random([35, 21], 5, { dtype });
    const attnMask = mask && (mask === 'bool' ? terms.gt(0) : terms);
    const masks = attnMask ? [{ ...plain(attnMask), values: [attnMask.toArray()].flat(2) as number[] }] : [];
    const expected = reference([...inputs.map(plain), ...masks], { isCausal });
    expectClose(sw.scaledDotProductAttention(...inputs, attnMask, { isCausal }), expected, tolerance);
  });

  it.each([0, 1, 2, 3])('keeps an infinity in operand %i from what causality hides it from', (operand) => {
    const [length, at] = [40, 21];
    const run = (poisoned: boolean) => {
      const [query, key, value, grad] = [0, 1, 2, 3].map((i) => random([length, 13], i));
      if (poisoned) [query, key, value, grad][operand].select(0, at).fill_(Infinity);
      const [inputs, attrs] = [[query, key, value, null], { isCausal, scale: 0.5 }];
      const gradients = sw.call<Tensor[]>('attentionBackward', [...inputs, grad], attrs);
      return [sw.call('attention', inputs, attrs), ...gradients];
    };
    const [clean, poisoned] = [run(false), run(true)];
    // Earlier queries do not see a key, and later keys are not seen by a query.
    const [results, start, count] =
      operand === 1 || operand === 2 ? [[0, 1], 0, at] : [[2, 3], at + 1, length - at - 1];
    for (const i of results) {
      expectSameBits(poisoned[i].narrow(0, start, count), clean[i].narrow(0, start, count));
      expect(poisoned[i].select(0, at).isfinite().any().item()).toBe(false);
    }
  });

  it('has the same bits on any threads and instruction set, forward and backward', () => {
    const run = (runtime = sw) => {
      const inputs = inputsOf([2, 3, 70, 70, 20, 17], { runtime, requiresGrad: true });
      const out = runtime.scaledDotProductAttention(...inputs, { isCausal });
      return [out, ...runtime.grad([out.mul(out).sum()], inputs)];
    };
    const expected = run();
    for (const runtime of OTHER_RUNTIMES) run(runtime).forEach((tensor, i) => expectSameBits(tensor, expected[i]));
  });

  it('allocates nothing as large as the scores, forward or backward', () => {
    const inputs = inputsOf([1, 1, 256, 256, 8, 8], { requiresGrad: true });
    const allocate = vi.spyOn(Device.prototype, 'allocate');
    sw.scaledDotProductAttention(...inputs, { isCausal })
      .sum()
      .backward();
    const largest = Math.max(...allocate.mock.calls.flat());
    allocate.mockRestore();
    expect(largest).toBe(4 * 256 * 8);
  });

  it.each([true, false])('has fused gradients that agree with those in ordinary ops, isCausal %s', (isCausal) => {
    const inputs = inputsOf([2, 2, 37, 41, 19, 9], { requiresGrad: true });
    const mask = random([2, 1, 37, 41], 5).gt(0);
    const attend = () => sw.scaledDotProductAttention(...inputs, mask, { isCausal });
    const expected = gradientsOf(attend(), inputs, true);
    gradientsOf(attend(), inputs).forEach((grad, i) => expectClose(grad, expected[i], 1e-5));
  });

  it('drops the weights that dropout drops, on any mesh', () => {
    const [query, key, value] = inputsOf([2, 2, 6, 6, 3, 6]);
    const weights = sw.scaledDotProductAttention(query, key, sw.eye(6), { isCausal });
    sw.manualSeed(1);
    const expected = sw.dropout(weights, 0.25).matmul(value);
    for (const each of [query, query.redistribute(mesh.layout(null, 'a', 'b'))]) {
      sw.manualSeed(1);
      expectClose(sw.scaledDotProductAttention(each, key, value, null, 0.25, true), expected, 1e-6);
    }
  });

  it('refuses inputs that do not fit', () => {
    const attend =
      (...inputs: Tensor[]) =>
      () =>
        sw.call('scaledDotProductAttention', inputs);
    expectRefusal(attend(sw.zeros([2]), zeros, zeros), 'SHAPE', /Pass \[\.\.\., L, E\]/);
    expectRefusal(attend(identity, zeros, zeros), 'SHAPE', /\[3, 3\], \[3, 2\], \[3, 2\]/);
    expectRefusal(attend(zeros, zeros, zeros.t()), 'SHAPE', /\[2, 3\]/);
    expectRefusal(attend(zeros, zeros, zeros, zeros), 'SHAPE', /attnMask has shape \[3, 2\].*\[3, 3\]/);
    expectRefusal(attend(zeros.to('int32'), zeros, zeros), 'DTYPE', /query is int32/);
    expectRefusal(attend(zeros, zeros, zeros.to('float16')), 'DTYPE', /value is float16/);
    expectRefusal(attend(zeros, zeros, zeros, identity.to('int64')), 'DTYPE', /attnMask is int64/);
    expectRefusal(
      () => sw.scaledDotProductAttention(zeros, zeros, zeros, { dropoutP: 2 }),
      'INVALID_ARGUMENT',
      /dropoutP is 2/,
    );
  });
});

describe('attention on a mesh', () => {
  const sizes = [2, 3, 50, 50, 8, 8];
  const whole = inputsOf(sizes, { requiresGrad: true });
  const attend = (inputs: Tensor[]) => sw.call('scaledDotProductAttention', inputs, { isCausal });

  it('needs no communication with the batch and the heads sharded, forward or backward', () => {
    const inputs = inputsOf(sizes, { layout: mesh.layout('a', null, 'b'), requiresGrad: true });
    const { result, collectives } = sw.trace(() => gradientsOf(attend(inputs), inputs));
    expect(collectives).toEqual([]);
    gradientsOf(attend(whole), whole).forEach((grad, i) => expectSameBits(result[i], grad));
  });

  it('gathers only keys and values with the sequence sharded, and is causal by global position', () => {
    const inputs = inputsOf(sizes, { layout: mesh.layout(null, ['a', 'b']), requiresGrad: true });
    const { result, collectives } = sw.trace(() => attend(inputs));
    expect(collectives.map(({ kind }) => kind)).toEqual(['allGather', 'allGather']);
    expectSameBits(result, attend(whole));
    const expected = gradientsOf(attend(whole), whole);
    gradientsOf(result, inputs).forEach((grad, i) => expectClose(grad, expected[i], 1e-5));
  });

  it('leaves sharded keys where they are for a few queries', () => {
    const [query, key, value] = inputsOf([2, 3, 20, 200, 8, 8]);
    const [keys, values] = [key, value].map((each) =>
      each.redistribute(mesh.layout(null, null, 'b').withCuts(2, [0, 7, 7, 200])),
    );
    const { result, collectives } = sw.trace(() => attend([query, keys, values]));
    expect(collectives).toMatchObject([{ kind: 'allGather', bytes: 6 * 2 * (2 * 3 * 20) * 2 * 4 }]);
    expect(kindsOf(() => result.data())).toEqual(['allReduce']);
    expectClose(result, attend([query, key, value]), 1e-6);
  });
});
