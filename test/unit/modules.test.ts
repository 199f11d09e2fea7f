import { describe, expect, it } from 'vitest';
import { createRuntime, type Runtime, type Tensor } from '../../src/index.js';
import {
  AdamW,
  columnParallel,
  Dropout,
  Embedding,
  init,
  LayerNorm,
  Linear,
  Module,
  PackedLinear,
  parallelize,
  parameter,
  removeSpectralNorm,
  RMSNorm,
  SelfAttention,
  Sequential,
  spectralNorm,
  Transition,
  vocabParallel,
} from '../../src/train/index.js';
import { LEVEL, wrapForward } from '../../src/train/modules/wrap.js';
import { assertClose, valuesOf } from '../models/close.js';
import { assertRefuses } from '../suites/suite.js';

const sw = createRuntime({ seed: 0 });
const mesh = sw.mesh({ a: 2, b: 3 });
const F64 = { dtype: 'float64' } as const;
const names = (entries: [string, unknown][]) => entries.map(([name]) => name);
const valuesIn = (module: Module) => Object.values(module.stateDict()).map(valuesOf);

class Net extends Module {
  scale;
  count;
  layers;
  extra;
  latest?: Tensor;
  readonly #hidden;

  constructor(runtime: Runtime) {
    super(runtime);
    this.scale = runtime.ones([2], { requiresGrad: true });
    this.count = runtime.zeros([], { dtype: 'int64' });
    this.layers = [new Linear(runtime, 2, 2), new Linear(runtime, 2, 2, { bias: false })];
    this.layers[1].weight = this.layers[0].weight;
    this.extra = { drop: new Dropout(runtime), again: this.layers[1], parent: this };
    this.#hidden = runtime.ones([2]);
  }

  forward(x: Tensor) {
    return (this.latest = this.layers[0].forward(x.add(this.#hidden)).mul(this.scale));
  }
}

describe('a module', () => {
  it('finds what it holds through lists, objects, ties and cycles', () => {
    const net = new Net(sw);
    net.forward(sw.ones([2]));
    net.scale.requiresGrad = false;
    expect(names(net.namedModules())).toEqual(['', 'layers.0', 'layers.1', 'extra.drop']);
    expect(names(net.namedParameters())).toEqual(['scale', 'layers.0.weight', 'layers.0.bias']);
    expect(names(net.namedBuffers())).toEqual(['count']);
    expect(Object.keys(net.stateDict()).join(' ')).toBe(
      'scale count layers.0.weight layers.0.bias layers.1.weight extra.again.weight',
    );
  });

  it('passes its mode down', () => {
    const { drop } = new Net(sw).eval().extra;
    const x = sw.ones([64]);
    expect(valuesOf(drop.forward(x))).toEqual(valuesOf(x));
    expect(new Set(valuesOf(drop.train().forward(x)))).toEqual(new Set([0, 2]));
  });

  it('loads a state of any layout and float dtype into the same tensors', () => {
    const [source, target] = [new Net(sw), new Net(sw)];
    const { weight } = target.layers[0];
    const state = source.stateDict();
    target.loadStateDict({
      ...state,
      'layers.0.bias': state['layers.0.bias'].to('float64').redistribute(mesh.layout('b')),
    });
    expect(valuesIn(target)).toEqual(valuesIn(source));
    expect([target.layers[0].weight === weight, weight.requiresGrad, weight.isLeaf]).toEqual([true, true, true]);
  });

  it('loads its own tensors under swapped names', () => {
    const norm = new LayerNorm(sw, 2);
    const { weight, bias } = norm.stateDict();
    norm.loadStateDict({ weight: bias, bias: weight });
    expect(valuesIn(norm)).toEqual([
      [0, 0],
      [1, 1],
    ]);
  });

  it('loads all or nothing', () => {
    const layer = new Linear(sw, 2, 3);
    const [before, weight] = [valuesIn(layer), sw.ones([3, 2])];
    const load = (rest: object) => () => layer.loadStateDict({ weight, ...rest });
    assertRefuses(load({}), 'INVALID_ARGUMENT', /lacks \[ 'bias' \]/);
    assertRefuses(load({ bias: sw.ones([3]), gain: weight }), 'INVALID_ARGUMENT', /has \[ 'gain' \]/);
    assertRefuses(load({ bias: sw.ones([1]) }), 'SHAPE', /state\['bias'\]/);
    assertRefuses(load({ bias: sw.arange(3) }), 'DTYPE');
    assertRefuses(load({ bias: [1, 2, 3] }), 'INVALID_ARGUMENT');
    assertRefuses(load({ bias: createRuntime().ones([3]) }), 'INVALID_ARGUMENT');
    expect(valuesIn(layer)).toEqual(before);
    const mismatch = layer.loadStateDict({ weight, gain: weight }, { strict: false });
    expect(mismatch).toEqual({ missingKeys: ['bias'], unexpectedKeys: ['gain'] });
    expect(valuesIn(layer)).toEqual([valuesOf(weight), before[1]]);
  });

  it('loads a tied weight from any one name, and refuses values that conflict', () => {
    const net = new Net(sw);
    const { 'layers.0.weight': _first, 'extra.again.weight': _last, ...once } = net.stateDict();
    const weight = sw.tensor([1, NaN, 3, 4], { shape: [2, 2] });
    expect(net.loadStateDict({ ...once, 'layers.1.weight': weight }).missingKeys).toEqual([]);
    const load = (other: Tensor) => () =>
      net.loadStateDict({ ...once, 'layers.0.weight': weight, 'layers.1.weight': other });
    load(weight.to('float64').redistribute(mesh.layout('b')))();
    for (const other of [weight.t(), weight.nanToNum()])
      assertRefuses(load(other), 'INVALID_ARGUMENT', /'layers.0.weight' and 'layers.1.weight' are tied/);
    expect(valuesOf(net.layers[0].weight)).toEqual([1, NaN, 3, 4]);
  });

  it('runs wrappers by level, and takes one off from the middle', () => {
    const module = new Sequential(sw);
    const calls: string[] = [];
    const add = (name: string, level?: number) =>
      wrapForward(module, (next, args) => (calls.push(name), next(...args)), level);
    const [undo] = [add('first'), add('inner', LEVEL.derive), add('second')];
    module.forward(sw.ones([1]));
    undo();
    module.forward(sw.ones([1]));
    expect(calls).toEqual(['second', 'first', 'inner', 'second', 'inner']);
  });

  it.each<[() => unknown, RegExp]>([
    [() => new Linear(4 as never, 8, 1), /^Linear: the first argument is 4/],
    [() => new Linear(sw, 1.5, 2), /inFeatures is 1.5/],
    [() => new Linear(sw, 1, 2, { bais: false } as never), /no option 'bais'/],
    [() => new PackedLinear(sw, 1, 2, 0), /parts is 0/],
    [() => new Embedding(sw, 3, 2, { paddingIdx: 3 }), /paddingIdx is 3/],
    [() => new LayerNorm(sw, []), /normalizedShape/],
    [() => new RMSNorm(sw, 2, { eps: -1 }), /eps is -1/],
    [() => new Dropout(sw, 2), /p is 2/],
    [() => new SelfAttention(sw, 10, 4), /divisor of embedDim/],
    [() => new Transition(sw, 2, 2, { dtype: 'float16' }), /dtype is 'float16'/],
    [() => new Sequential(sw, [] as never), /layer 0/],
  ])('refuses a bad argument (%#)', (make, message) => assertRefuses(make, 'INVALID_ARGUMENT', message));
});

describe('the layers', () => {
  it('give known values', () => {
    const linear = new Linear(sw, 2, 1);
    linear.loadStateDict({ weight: sw.tensor([[2, 3]]), bias: sw.tensor([1]) });
    expect(new Sequential(sw, (x) => x.neg(), linear).forward(sw.tensor([1, 10])).item()).toBe(-31);
    assertClose(valuesOf(new LayerNorm(sw, 2, { eps: 3 }).forward(sw.tensor([1, 3]))), [-0.5, 0.5], 1e-6);
    assertClose(valuesOf(new RMSNorm(sw, 2).forward(sw.tensor([1, 7]))), [0.2, 1.4], 1e-6);
    const block = new Transition(sw, 4, 8, { dtype: 'bfloat16' });
    expect(block.forward(sw.ones([1, 2, 4], { dtype: 'bfloat16' })).shape).toEqual([1, 2, 4]);
  });

  it('keep the padding row at zero, on whichever rank it lies', () => {
    const table = parallelize(new Embedding(sw, 7, 2, { paddingIdx: -2 }), mesh, { '': vocabParallel('b') });
    table
      .forward(sw.tensor([5n, 6n]))
      .sum()
      .backward();
    expect(valuesOf(table.weight).map((value) => value === 0)).toEqual([...Array(14).keys()].map((i) => i >> 1 === 5));
    expect(valuesOf(table.weight.grad!).slice(10)).toEqual([0, 0, 1, 1]);
  });

  it('attend head by head, fused or not', () => {
    const [apart, fused] = [false, true].map(
      (each) => new SelfAttention(sw, 4, 2, { isCausal: true, fused: each, ...F64 }),
    );
    const projections = [apart.q!, apart.k!, apart.v!];
    fused.out.loadStateDict(apart.out.stateDict());
    fused.qkv!.loadStateDict({
      weight: sw.stack(projections.map(({ weight }) => weight)),
      bias: sw.stack(projections.map(({ bias }) => bias!)),
    });
    const x = sw.randn([3, 4], F64);
    const heads = [0, 2].map((start) => {
      const [q, k, v] = projections.map((each) => each.forward(x).narrow(1, start, 2));
      const future = sw.ones([3, 3], { dtype: 'bool' }).triu(1);
      return q.matmul(k.t()).div(Math.SQRT2).maskedFill(future, -Infinity).softmax(-1).matmul(v);
    });
    const expected = valuesOf(apart.out.forward(sw.cat(heads, 1)));
    for (const attention of [apart, fused]) assertClose(valuesOf(attention.forward(x)), expected, 1e-13);
  });
});

describe('the initialisers', () => {
  // The fans of this shape are 60 in and 150 out.
  const SHAPE = [50, 20, 3];
  const CASES: [string, (tensor: Tensor) => Tensor, number, boolean][] = [
    ['normal_', (x) => init.normal_(x, 0, 0.5), 0.5, false],
    ['uniform_', (x) => init.uniform_(x, -3, 3), Math.sqrt(3), true],
    ['xavierUniform_', (x) => init.xavierUniform_(x, { gain: 2 }), 2 * Math.sqrt(2 / 210), true],
    ['xavierNormal_', (x) => init.xavierNormal_(x), Math.sqrt(2 / 210), false],
    ['kaimingUniform_', (x) => init.kaimingUniform_(x, { a: Math.sqrt(5) }), 1 / Math.sqrt(180), true],
    [
      'kaimingNormal_',
      (x) => init.kaimingNormal_(x, { mode: 'fanOut', nonlinearity: 'tanh' }),
      5 / 3 / Math.sqrt(150),
      false,
    ],
  ];

  it.each(CASES)('%s has its spread, and the standalone bits on any layout', (_name, fill, std, bounded) => {
    for (const dtype of ['float32', 'float64', 'bfloat16'] as const) {
      const draw = (tensor: Tensor) => {
        sw.manualSeed(4);
        const { result, collectives } = sw.trace(() => fill(tensor));
        // The stream moves on before the values are read.
        return { next: sw.rand([1]).item(), values: valuesOf(result).join(), collectives };
      };
      const layout = mesh.layout('b', 'a');
      const plain = sw.zeros(SHAPE, { dtype, requiresGrad: true });
      const expected = draw(plain);
      for (const tensor of [sw.zeros(SHAPE, { dtype, layout }), parameter(sw, SHAPE, { dtype, layout })])
        expect(draw(tensor)).toEqual(expected);
      expect((plain.to('float64').std().item() as number) / std).toBeCloseTo(1, 1);
      expect((plain.abs().max().item() as number) < 1.75 * std).toBe(bounded);
    }
  });

  it.each(CASES.slice(2))('%s counts the fans of a packed weight as those of one part', (_name, fill) => {
    const spread = (weight: Tensor) => (fill(weight), weight.std().item() as number);
    const packed = () => new PackedLinear(sw, 80, 20, 3);
    const sharded = parallelize(packed(), mesh, { '': columnParallel('b') });
    const expected = spread(new Linear(sw, 80, 20).weight);
    for (const weight of [packed().weight, packed().stateDict().weight, sharded.weight])
      expect(spread(weight) / expected).toBeCloseTo(1, 1);
  });

  it('leave a tensor without elements alone, and refuse bad arguments at once', () => {
    const before = sw.defaultGenerator.getState();
    for (const [, fill] of CASES)
      for (const x of [sw.zeros([0, 3]), parameter(sw, [3, 0])]) expect(valuesOf(fill(x))).toEqual([]);
    assertRefuses(() => init.normal_(parameter(sw, [2]), 0, -1), 'INVALID_ARGUMENT', /std is -1/);
    assertRefuses(() => init.xavierNormal_(sw.zeros([3])), 'SHAPE');
    assertRefuses(() => init.kaimingNormal_(sw.zeros([3, 3]), { mode: 'in' as never }), 'INVALID_ARGUMENT', /mode/);
    expect(sw.defaultGenerator.getState()).toEqual(before);
  });

  it('let a plan shard a layer that no rank could hold', () => {
    const layer = new Linear(sw, 2 ** 16, 2 ** 14 + 1);
    assertRefuses(() => layer.weight.sum(), 'TOO_LARGE');
    layer.bias!.requiresGrad = layer.weight.requiresGrad = false;
    new AdamW(layer.parameters());
    parallelize(layer, sw.mesh({ tp: 4 }), { '': columnParallel('tp') });
    expect(layer.weight.layout.dims).toEqual([['tp'], []]);
  });

  it('fill a parameter that the leader reads first', () => {
    const layer = new Linear(sw, 2, 2);
    let seen: number[] = [];
    sw.onLeader(() => void (seen = valuesOf(layer.weight)));
    expect(new Set(seen).size).toBe(4);
    expect(valuesOf(layer.weight)).toEqual(seen);
  });
});

describe('spectral norm', () => {
  // The singular values are 5 and 1.
  const make = (options = {}) => {
    const layer = new Linear(sw, 2, 3, { bias: false, ...F64 });
    layer.loadStateDict({
      weight: sw.tensor([
        [3, 0],
        [4, 0],
        [0, 1],
      ]),
    });
    return spectralNorm(layer, options);
  };
  const eye = sw.eye(2, F64);
  const DIVIDED = [0.6, 0.8, 0, 0, 0, 0.2];

  it.each([0, -1])('divides by the largest singular value, and differentiates through it (dim %i)', (dim) => {
    const layer = make({ nPowerIterations: 20, dim });
    const [first, second] = [layer.forward(eye), layer.forward(eye)];
    assertClose(valuesOf(second), DIVIDED, 1e-12);
    first.sum().backward();
    // 1 / 5, less the sum of the weights times the outer product of the singular vectors over 25.
    assertClose(valuesOf(layer.weight.grad!), [0.2 - 0.32 * 0.6, 0.2, 0.2 - 0.32 * 0.8, 0.2, 0.2, 0.2], 1e-12);
  });

  it('is right from the first call, whenever the weight was set', () => {
    const blank = () => spectralNorm(new Linear(sw, 2, 3, { bias: false, ...F64 }));
    const [late, loaded] = [blank(), blank()];
    late.eval().forward(eye);
    late.loadStateDict({ weight: make().weight }, { strict: false });
    loaded.forward(eye);
    loaded.loadStateDict(make().stateDict());
    for (const layer of [make(), make().eval(), late, loaded.eval(), removeSpectralNorm(make())])
      assertClose(valuesOf(layer.forward(eye)), DIVIDED, 1e-12);
  });

  it('iterates only in training, and goes on alike from a state', () => {
    const [layer, copy] = [make(), make()];
    const start = valuesIn(layer);
    layer.eval().forward(eye);
    expect(valuesIn(layer)).toEqual(start);
    layer.train().forward(eye);
    expect(Object.keys(layer.stateDict())).toEqual(['weight', 'weightU', 'weightV']);
    expect(valuesIn(layer)).not.toEqual(start);
    copy.loadStateDict(layer.stateDict());
    expect(valuesOf(copy.forward(eye))).toEqual(valuesOf(layer.forward(eye)));
  });

  it('never gathers a sharded weight', () => {
    const layer = parallelize(spectralNorm(new Linear(sw, 64, 64)), sw.mesh({ tp: 2 }), { '': columnParallel('tp') });
    const { collectives } = sw.trace(() =>
      layer
        .forward(sw.ones([1, 64]))
        .sum()
        .backward(),
    );
    expect(Math.max(...collectives.map(({ bytes }) => bytes))).toBeLessThanOrEqual(2 * 64 * 4);
  });

  it('comes off once, and leaves the divided weight', () => {
    const layer = make({ nPowerIterations: 20 });
    assertRefuses(() => spectralNorm(layer), 'INVALID_ARGUMENT', /already/);
    assertRefuses(() => spectralNorm(layer, { name: 'bias' }), 'INVALID_ARGUMENT', /name is 'bias'/);
    layer.forward(eye);
    expect(Object.keys(removeSpectralNorm(layer).stateDict())).toEqual(['weight']);
    assertClose(valuesOf(layer.weight.t()), DIVIDED, 1e-12);
    assertRefuses(() => removeSpectralNorm(layer), 'INVALID_ARGUMENT');
  });
});
