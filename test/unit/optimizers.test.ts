import { join } from 'node:path';
import { describe, expect, it } from 'vitest';
import { createRuntime, type DType, type Tensor } from '../../src/index.js';
import {
  Adam,
  AdamW,
  clipGradNorm,
  loadCheckpoint,
  saveCheckpoint,
  SGD,
  warmupCosine,
  type Optimizer,
} from '../../src/train/index.js';
import { scratchFolder } from '../scratch.js';
import { assertRefuses } from '../suites/suite.js';

const sw = createRuntime({ threads: 2 });
const leaf = (data = [1, -2, 0.5], dtype: DType = 'float64') => sw.tensor(data, { dtype, requiresGrad: true });
const plain = (state: object) =>
  Object.fromEntries(Object.entries(state).map(([key, value]) => [key, value.toArray?.() ?? value]));

function train(optimizer: Optimizer, parameter: Tensor, steps: number) {
  for (let i = 0; i < steps; i++) {
    optimizer.zeroGrad();
    parameter
      .pow(3)
      .sum()
      .mul((-1) ** i)
      .backward();
    optimizer.step();
  }
}

const ADAM = { lr: 0.1, betas: [0.8, 0.9], eps: 0.01, weightDecay: 0.2 };

/** What PyTorch leaves of `leaf()` after four steps of `train`. */
const KNOWN: [string, (parameters: Tensor[]) => Optimizer, number[]][] = [
  ['SGD', (p) => new SGD(p, { lr: 0.1, weightDecay: 0.1 }), [0.719631373575, -0.111968774279, 0.441692676867]],
  [
    'dampened SGD',
    (p) => new SGD(p, { lr: 0.1, momentum: 0.9, dampening: 0.5 }),
    [0.10772950824, -2.3112708273, 0.289289478695],
  ],
  [
    'Nesterov SGD',
    (p) => new SGD(p, { lr: 0.1, momentum: 0.8, nesterov: true, weightDecay: 0.05 }),
    [0.0620076969857, 1.27290519535, 0.280385281952],
  ],
  ['Adam', (p) => new Adam(p, ADAM), [0.847652597187, -2.09322744171, 0.309123831275]],
  ['AdamW', (p) => new AdamW(p, ADAM), [0.792466283938, -1.94456406295, 0.311556961454]],
  ['default AdamW', (p) => new AdamW(p), [0.998727445412, -2.00114949928, 0.498745404487]],
];

describe.each(KNOWN)('%s', (_name, make, known) => {
  it.each([
    ['float64', 1e-10],
    ['float32', 1e-5],
  ] as const)("has PyTorch's values in %s, in every element of a long tensor", (dtype, tolerance) => {
    const long = (data: number[]) => sw.tensor(data, { dtype }).repeat([12001]);
    const parameter = long([1, -2, 0.5]).requiresGrad_();
    train(make([parameter]), parameter, 4);
    expect(parameter.sub(long(known)).abs().amax().item()).toBeLessThan(tolerance);
  });

  it('steps the same after its first state went through a state dict', () => {
    const parameter = leaf();
    const optimizer = make([parameter]);
    optimizer.loadStateDict(optimizer.stateDict());
    train(optimizer, parameter, 4);
    known.forEach((value, i) => expect(parameter.data()[i]).toBeCloseTo(value, 10));
  });
});

describe('an optimizer', () => {
  it('skips a parameter without a gradient, and still lists its state', () => {
    const [used, frozen] = [leaf(), leaf([4]).requiresGrad_(false)];
    const optimizer = new AdamW(Object.entries({ used, frozen, tied: used }), ADAM);
    train(optimizer, used, 2);
    expect(frozen.item()).toBe(4);
    const state = plain(optimizer.stateDict());
    expect(state).toMatchObject({ lr: 0.1, 'used.step': 2, 'frozen.step': 0, 'frozen.expAvg': [0] });
    expect(Object.keys(state)).toHaveLength(7);
  });

  it("scales the groups' own rates with lr", () => {
    const [a, b] = [leaf([1]), leaf([1])];
    const optimizer = new SGD(
      [
        { params: [a], weightDecay: 1 },
        { params: [b], lr: 0.25 },
      ],
      { lr: 1 },
    );
    optimizer.lr = 0.5;
    a.add(b).backward();
    optimizer.step();
    expect([a.item(), b.item()]).toEqual([0, 0.875]);
  });

  it.each(['float16', 'bfloat16'] as const)('keeps float32 state for %s, and rounds the update once', (dtype) => {
    const [short, wide] = [dtype, 'float32' as const].map((type) => {
      const parameter = sw.linspace(-2, 2, 1500).to(dtype).to(type).requiresGrad_();
      parameter.grad = sw.linspace(1e-4, 1e-3, 1500).to(dtype).to(type);
      const optimizer = new AdamW([parameter], { lr: 0.1 });
      optimizer.step();
      return [parameter.to(dtype).data(), (optimizer.stateDict()['0.expAvgSq'] as Tensor).data()];
    });
    expect(short).toEqual(wide);
  });

  it("restores each group's own rate, even if it was saved at a rate of 0", () => {
    const [a, b, c] = [leaf([0]), leaf([0]), leaf([0])];
    const saved = new SGD([{ params: [a] }, { params: [b], lr: 0.25 }, { params: [c], lr: 4 }], { lr: 1 });
    saved.lr = 0;
    const resumed = new SGD([{ params: [a], lr: 7 }, { params: [b], lr: 0.25 }, c]);
    resumed.loadStateDict(saved.stateDict());
    resumed.lr = 0.5;
    a.add(b).add(c).backward();
    resumed.step();
    expect([a.item(), b.item(), c.item()]).toEqual([-0.5, -0.125, -2]);
  });

  it('loads all of a state or nothing, and copies it', () => {
    const parameters = [leaf(), leaf([1])];
    const [source, target] = [new Adam(parameters, ADAM), new Adam(parameters)];
    train(source, parameters[0], 1);
    const [state, before] = [source.stateDict(), plain(target.stateDict())];
    const { '1.step': _step, ...lacking } = state;
    assertRefuses(() => target.loadStateDict(lacking), 'INVALID_ARGUMENT', /lacks .1\.step/);
    assertRefuses(() => target.loadStateDict({ ...state, other: 1 }), 'INVALID_ARGUMENT', /unknown .other/);
    assertRefuses(() => target.loadStateDict({ ...state, '1.step': -1 }), 'INVALID_ARGUMENT');
    assertRefuses(() => target.loadStateDict({ ...state, '1.expAvgSq': sw.ones([2]) }), 'SHAPE');
    expect(plain(target.stateDict())).toEqual(before);
    target.loadStateDict(state);
    const loaded = plain(state);
    train(source, parameters[0], 1);
    expect(plain(target.stateDict())).toEqual(loaded);
  });

  it('refuses bad parameters and options', () => {
    const p = leaf();
    const refusals: [() => unknown, RegExp][] = [
      [() => new SGD([]), /empty/],
      [() => new SGD(p as never), /one tensor/],
      [() => new SGD([p.mul(2)]), /leaves/],
      [() => new SGD([{ params: [p] }, { params: [p] }]), /two groups/],
      [
        () =>
          new SGD([
            ['w', p],
            ['w', leaf()],
          ]),
        /two parameters are named/,
      ],
      [() => new SGD([p], { nesterov: true }), /momentum/],
      [() => new Adam([p], { betas: [0.9, 1] }), /betas\[1\]/],
      [() => new AdamW([{ params: [p], lr: -1 }]), /^AdamW: lr is -1/],
      [() => new AdamW([p], { weight_decay: 0 } as never), /weightDecay/],
      [() => (new SGD([p]).lr = NaN), /lr is NaN/],
    ];
    for (const [body, message] of refusals) assertRefuses(body, 'INVALID_ARGUMENT', message);
  });
});

describe.each(['float16', 'bfloat16'] as const)('a %s parameter', (dtype) => {
  const layout = sw.mesh({ dp: 2 }).layout('dp');
  const make = (type: DType, method: typeof SGD | typeof AdamW = SGD, sharded = false) => {
    const w = sw.tensor([1, -2, 4], { dtype: type, requiresGrad: true, layout: sharded ? layout : undefined });
    const optimizer = new method([['w', w]], { lr: 2 ** -13 });
    const steps = (count: number) => {
      w.grad = sw.ones([3], { dtype: type });
      for (let i = 0; i < count; i++) sw.scope(() => optimizer.step());
      return w.to(dtype).toArray();
    };
    return { w, optimizer, steps };
  };

  it.each([SGD, AdamW])('follows the float32 one through updates below its last place (%#)', (method) => {
    const expected = make('float32', method).steps(200);
    expect(expected).not.toContain(1);
    expect(make(dtype, method, true).steps(200)).toEqual(expected);
  });

  it('keeps them in its state, whichever is loaded first', () => {
    const first = make(dtype);
    first.steps(1);
    const second = make(dtype, SGD, true);
    sw.noGrad(() => second.w.zero_());
    second.optimizer.loadStateDict(first.optimizer.stateDict());
    sw.noGrad(() => second.w.copy_(first.w));
    second.steps(1);
    expect(plain(second.optimizer.stateDict())['w.master']).toEqual([1, -2, 4].map((x) => x - 2 ** -12));
  });

  it('goes on from the elements that were written between steps, and from the others as before', () => {
    const { w, optimizer, steps } = make(dtype);
    steps(1);
    sw.noGrad(() => w.clampMax_(2));
    steps(1);
    expect(plain(optimizer.stateDict())['w.master']).toEqual([1 - 2 ** -12, -2 - 2 ** -12, 2 - 2 ** -13]);
  });

  it('takes the state of a float32 one, and the other way round', () => {
    const [short, wide] = [make(dtype), make('float32')];
    short.steps(1);
    const state = short.optimizer.stateDict();
    short.optimizer.loadStateDict(wide.optimizer.stateDict());
    wide.optimizer.loadStateDict(state);
    expect(plain(short.optimizer.stateDict())).toEqual({ lr: 2 ** -13, 'w.step': 0, 'w.master': [1, -2, 4] });
    expect(plain(wide.optimizer.stateDict())).toEqual({ lr: 2 ** -13, 'w.step': 1 });
  });
});

describe('clipGradNorm', () => {
  const withGradient = (data: number[], dtype: DType = 'float32') =>
    Object.assign(leaf(data, dtype), { grad: sw.tensor(data, { dtype }) });

  it('leaves small gradients alone, and counts a tied parameter once', () => {
    const [a, b] = [withGradient([3]), withGradient([4])];
    expect([clipGradNorm([a, b, a, leaf()], 6).item(), a.grad.item()]).toEqual([5, 3]);
  });

  it('takes gradients whose squares their dtype cannot hold', () => {
    const parameter = withGradient([3 * 2 ** 100, 4 * 2 ** 100]);
    expect(clipGradNorm(parameter, 5).item()).toBe(5 * 2 ** 100);
    expect(parameter.grad.toArray()).toEqual([3, 4]);
  });

  it('can refuse a norm that is not finite, before it writes', () => {
    const [a, b] = [withGradient([1]), withGradient([Infinity])];
    assertRefuses(() => clipGradNorm([a, b], 1, { errorIfNonfinite: true }), 'GRADIENT');
    assertRefuses(() => clipGradNorm([a], -1), 'INVALID_ARGUMENT');
    expect(a.grad.item()).toBe(1);
  });
});

describe('warmupCosine', () => {
  it('rises in equal parts, falls along a cosine, and stays', () => {
    const rateAt = warmupCosine({ lr: 5, minLr: 1, warmupSteps: 2, totalSteps: 5 });
    [2.5, 5, 5, 4, 2, 1, 1].forEach((rate, step) => expect(rateAt(step)).toBeCloseTo(rate, 12));
    assertRefuses(() => warmupCosine({ lr: 1, warmupSteps: 3, totalSteps: 2 }), 'INVALID_ARGUMENT');
    assertRefuses(() => rateAt(-1), 'INVALID_ARGUMENT');
  });
});

describe("an optimizer's checkpoint", () => {
  const scratch = scratchFolder();
  const make = (lr?: number) => {
    const [a, b] = [leaf([1], 'bfloat16'), leaf([1], 'bfloat16')];
    const optimizer = new SGD([{ params: [['a', a]] }, { params: [['b', b]], lr: 2 ** -12 }], { lr, momentum: 0.5 });
    const steps = (count: number) => {
      for (const each of [a, b]) each.grad = sw.ones([1], { dtype: 'bfloat16' });
      for (let i = 0; i < count; i++) optimizer.step();
      return plain(optimizer.stateDict());
    };
    return { parts: { optimizer, a, b }, steps };
  };

  it('goes on with the bits of a run that was not interrupted', () => {
    const [first, second, folder] = [make(2 ** -11), make(), join(scratch.root, 'whole')];
    first.parts.optimizer.lr /= 2;
    first.steps(3);
    saveCheckpoint(sw, folder, first.parts);
    loadCheckpoint(sw, folder, second.parts);
    expect(second.steps(40)).toEqual(first.steps(40));
  });

  it('opens without float32 copies and initial rates, as version 1 was first written', () => {
    const [{ parts, steps }, folder] = [make(2 ** -11), join(scratch.root, 'first')];
    const [a, b, buffer] = [leaf([2], 'bfloat16'), leaf([4], 'bfloat16'), sw.tensor([2])];
    const optimizer = {
      lr: 2 ** -10,
      'a.step': 5,
      'a.momentumBuffer': buffer,
      'b.step': 5,
      'b.momentumBuffer': buffer,
    };
    saveCheckpoint(sw, folder, { optimizer, a, b });
    steps(1);
    loadCheckpoint(sw, folder, parts);
    expect(steps(1)).toMatchObject({ 'a.step': 6, 'a.master': [2 - 2 ** -9], 'b.master': [4 - 2 ** -10] });
  });
});
