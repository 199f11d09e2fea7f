import { afterEach, describe, expect, it, vi } from 'vitest';
import { CpuBackend } from '../../../src/device/cpu/backend.js';
import { Device } from '../../../src/device/device.js';
import { defineOp, local, type DType, type Layout, type Tensor } from '../../../src/index.js';
import { transition as reference } from '../../reference/linalg.js';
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

type Inputs = [Tensor, Tensor, Tensor, Tensor, Tensor, Tensor, Tensor];

const mesh = sw.mesh({ dp: 2, tp: 3 });

function inputsOf([batch, nRes, cO, cI]: number[], options: RandomOptions = {}, layouts: Record<number, Layout> = {}) {
  const shapes = [[batch, nRes, cO], [cO], [cO], [cI, cO], [cI], [cO, cI], [cO]];
  const dtypeOf = ({ length }: number[]) => (length === 1 && options.dtype === 'bfloat16' ? 'float32' : options.dtype);
  return shapes.map((shape, i) =>
    random(shape, i, { ...options, dtype: dtypeOf(shape), layout: layouts[i] }),
  ) as Inputs;
}

function unfused(...[act, lnWeight, lnBias, w1, b1, w2, b2]: Inputs): Tensor {
  return sw.linear(sw.linear(sw.layerNorm(act, [act.shape[2]], lnWeight, lnBias), w1, b1).relu(), w2, b2);
}

afterEach(() => void vi.restoreAllMocks());

describe('transition', () => {
  it.each(['float32', 'bfloat16'] as const)('gives 0.05 cI for constant inputs in %s', (dtype) => {
    const [cO, cI] = [128, 512];
    const [act, w1, w2] = [
      sw.full([2, 3, cO], 0.2, { dtype }),
      sw.full([cI, cO], 0.1, { dtype }),
      sw.full([cO, cI], 0.1, { dtype }),
    ];
    const out = sw.transition(act, sw.ones([cO]), sw.zeros([cO]), w1, sw.full([cI], 0.5), w2, sw.zeros([cO]));
    expect(out.dtype).toBe(dtype);
    expectClose(out, sw.full([2, 3, cO], 0.05 * cI), dtype === 'float32' ? 1e-5 : 4e-3);
  });

  it.each([
    ['float32', 2e-5],
    ['bfloat16', 2 ** -8],
    ['float64', 1e-13],
  ] as [DType, number][])('agrees with a float64 reference in %s', (dtype, tolerance) => {
    const inputs = inputsOf([1, 7, 19, 261], { dtype });
    expectClose(sw.transition(...inputs), reference(inputs.map(plain), { eps: 1e-5 }), tolerance);
  });

  it('agrees with its four ops over many row tiles, with the same bits on any threads and instruction set', () => {
    const sizes = [3, 67, 35, 270];
    const out = sw.transition(...inputsOf(sizes));
    expectClose(out, unfused(...inputsOf(sizes)), 5e-5);
    for (const runtime of OTHER_RUNTIMES) expectSameBits(runtime.transition(...inputsOf(sizes, { runtime })), out);
  });

  it('loses no precision to a large mean', () => {
    const inputs = inputsOf([1, 2, 33, 4]);
    inputs[0].add_(1e4);
    expectClose(sw.transition(...inputs), reference(inputs.map(plain), { eps: 1e-5 }), 1e-5);
  });

  it('lets a NaN through the ReLU, in its own row only', () => {
    const inputs = inputsOf([1, 2, 2, 3]);
    inputs[0] = sw.tensor([
      [
        [NaN, 1],
        [2, 3],
      ],
    ]);
    expect(valuesOf(sw.transition(...inputs)).map(Number.isNaN)).toEqual([true, true, false, false]);
  });

  it('allocates nothing as large as the hidden layer', () => {
    const inputs = inputsOf([8, 64, 16, 256]);
    const allocate = vi.spyOn(Device.prototype, 'allocate');
    sw.transition(...inputs);
    expect(Math.max(...allocate.mock.calls.flat())).toBe(4 * 8 * 64 * 16);
  });

  it('needs no communication with batch and nRes sharded', () => {
    const inputs = inputsOf([3, 7, 8, 10], {}, { 0: mesh.layout('dp', 'tp') });
    const { result, collectives } = sw.trace(() => sw.transition(...inputs));
    expect(collectives).toEqual([]);
    expectSameBits(result, sw.transition(...inputsOf([3, 7, 8, 10])));
  });

  it.each([10, 2])('needs one reduction with a cI of %i sharded, and adds b2 once', (cI) => {
    const layouts = { 3: mesh.layout('tp'), 4: mesh.layout('tp'), 5: mesh.layout(null, 'tp') };
    const inputs = inputsOf([3, 7, 8, cI], {}, layouts);
    expect(kindsOf(() => sw.transition(...inputs).data())).toEqual(['allReduce']);
    expectClose(sw.transition(...inputs), sw.transition(...inputsOf([3, 7, 8, cI])), 1e-6);
  });

  it('has the gradients of its four ops', () => {
    const inputs = inputsOf([2, 3, 5, 7], { requiresGrad: true }, { 0: mesh.layout('dp'), 3: mesh.layout('tp') });
    const gradientsOf = (out: Tensor) => sw.grad([out.mul(random([2, 3, 5], 9)).sum()], inputs);
    const expected = gradientsOf(unfused(...inputs));
    gradientsOf(sw.transition(...inputs)).forEach((grad, i) => expectClose(grad, expected[i], 1e-5));
  });

  it('refuses sizes and dtypes that do not fit', () => {
    const changed = (i: number, tensor: Tensor) => () => sw.call('transition', inputsOf([2, 3, 4, 5]).with(i, tensor));
    expectRefusal(changed(0, sw.zeros([6, 4])), 'SHAPE', /act has shape \[6, 4\]/);
    expectRefusal(changed(0, sw.zeros([2, 0, 4])), 'SHAPE', /all positive/);
    expectRefusal(changed(3, sw.zeros([0, 4])), 'SHAPE', /both positive/);
    expectRefusal(changed(1, sw.zeros([1])), 'SHAPE', /lnWeight has shape \[1\].*Pass \[4\]/);
    expectRefusal(changed(5, sw.zeros([5, 4])), 'SHAPE', /w2 has shape \[5, 4\].*Pass \[4, 5\]/);
    expectRefusal(changed(0, sw.zeros([2, 3, 4], { dtype: 'int32' })), 'DTYPE', /act is int32/);
    expectRefusal(changed(0, sw.zeros([2, 3, 4], { dtype: 'bfloat16' })), 'DTYPE', /w1 is float32.*to bfloat16/);
    expectRefusal(changed(4, sw.zeros([5], { dtype: 'bfloat16' })), 'DTYPE', /b1 is bfloat16.*to float32/);
    expectRefusal(() => sw.transition(...inputsOf([2, 3, 4, 5]), { eps: 0 }), 'INVALID_ARGUMENT', /eps is 0/);
  });
});

describe('prepack', () => {
  const sizes = [2, 3, 6, 6];
  const fresh = (inputs: Tensor[]) =>
    sw.call(
      'transition',
      inputs.map((input) => input.clone()),
    );
  const packsOf = (body: () => unknown) => {
    const run = vi.spyOn(CpuBackend.prototype, 'launch').mockClear();
    body();
    return run.mock.calls.filter(([name]) => name === 'pack').length;
  };

  it('packs once for all calls, and once more after a write', () => {
    const inputs = inputsOf(sizes);
    const call = () => sw.transition(...inputs);
    expect([call, call].map(packsOf)).toEqual([2, 2]);
    inputs[3] = sw.prepack(inputs[3]);
    inputs[5].prepack();
    expect([call, call].map(packsOf)).toEqual([0, 0]);
    inputs[5].mul_(2);
    expect([call, call].map(packsOf)).toEqual([1, 0]);
  });

  const negate = defineOp({
    name: 'negateSecond',
    inputs: ['input', 'target'],
    mutates: () => [1],
    infer_layout: (inputs) => [{ inputs, outputs: [inputs[0]] }],
    kernel([input, target]) {
      target.memory('float32').forEach((value, i, memory) => (memory[i] = -value));
      return input.clone();
    },
  });
  sw.register(negate);

  const writes: Record<string, (weight: Tensor) => unknown> = {
    'the weight': (weight) => weight.add_(1),
    'a flat view': (weight) => weight.view([36]).mul_(3),
    'a transposed slice': (weight) => weight.t().narrow(1, 4, 2).fill_(7),
    'a copy': (weight) => weight.copy_(random([6, 6], 20)),
    "a plugin's own loop": (weight) => sw.call('negateSecond', [0, weight]),
  };
  it.each(Object.keys(writes))('is not stale after a write through %s', (how) => {
    for (const layouts of [{}, { 3: mesh.layout('tp'), 5: mesh.layout(null, 'tp') }] as Record<number, Layout>[]) {
      const inputs = inputsOf(sizes, {}, layouts);
      const weight = inputs[3].prepack();
      const before = valuesOf(sw.transition(...inputs));
      writes[how](weight);
      expect(valuesOf(sw.transition(...inputs))).not.toEqual(before);
      expectSameBits(sw.transition(...inputs), fresh(inputs));
    }
  });

  it('tells apart the views of one storage', () => {
    const [inputs, stack] = [inputsOf(sizes), random([2, 6, 6], 30)];
    stack.select(0, 0).prepack();
    for (const weight of [stack.select(0, 1), stack.select(0, 0).t()]) {
      expectSameBits(sw.call('transition', inputs.with(3, weight)), fresh(inputs.with(3, weight)));
    }
  });

  it('refuses anything but a float matrix', () => {
    expectRefusal(() => sw.zeros([3]).prepack(), 'SHAPE', /Pass a matrix/);
    expectRefusal(() => sw.zeros([3, 3], { dtype: 'int8' }).prepack(), 'DTYPE', /weight is int8/);
  });

  it('rests on local.Derived, which sees a write that a kernel makes through site.call', () => {
    const sums = new local.Derived((array) => Number(local.sum(array).item()));
    sw.register(
      defineOp({
        name: 'growth',
        inputs: ['input'],
        infer_layout: ([input]) => [{ inputs: [input], outputs: [{ ...input, dims: [] }] }],
        kernel([input], _attrs, site) {
          const own = input.clone();
          const before = sums.keep(own);
          site.call('add_', [own, 1]);
          return site.fromValues([sums.of(own) - before]);
        },
      }),
    );
    expect(sw.call('growth', [sw.zeros([5])]).item()).toBe(5);
  });
});
