import { describe, expect, it } from 'vitest';
import type { Block } from '../../src/device/backend.js';
import { CpuBackend } from '../../src/device/cpu/backend.js';
import { createRuntime, TOKENS, type Tensor } from '../../src/index.js';
import {
  columnParallel,
  dataParallel,
  fullySharded,
  Linear,
  localMap,
  parallelize,
  rowParallel,
  Sequential,
  vocabParallel,
  type Module,
  type ParallelPlan,
} from '../../src/train/index.js';
import { assertClose, valuesOf } from '../models/close.js';
import { tensorPlan, Transformer, vocabPlan } from '../models/transformer.js';
import { deviceOn } from '../simd.js';
import { assertRefuses, trafficOf } from '../suites/suite.js';

const sw = createRuntime({ seed: 0 });
const mesh = sw.mesh({ dp: 2, tp: 2 });
const shardedIn = (model: Module) =>
  model.namedParameters().flatMap(([name, { layout }]) => (layout.dims.flat().length > 0 ? name : []));

describe('parallelize', () => {
  it.each([
    ['head', ['tokens.weight']],
    ['blocks.1.d*n', ['blocks.1.down.weight']],
    ['**.out', ['blocks.0.attention.out.weight', 'blocks.1.attention.out.weight']],
    ['blocks.0.*.{k, v}', ['blocks.0.attention.k.weight', 'blocks.0.attention.v.weight']],
  ])('matches %s', (pattern, names) => {
    expect(shardedIn(parallelize(new Transformer(sw), mesh, { [pattern]: rowParallel('tp') }))).toEqual(names);
  });

  it('keeps the identity, values, gradients and ties of parameters, and adds no field', () => {
    const model = Object.assign(new Transformer(sw), { config: { stage: 1 }, stage: 'mine' });
    model
      .forward(sw.tensor([[1n, 2n]]))
      .sum()
      .backward();
    const snapshot = () => ({
      values: model.parameters().map((each) => [valuesOf(each), valuesOf(each.grad!)]),
      keys: model.namedModules().map(([, module]) => Object.keys(module)),
    });
    const [parameters, before] = [model.parameters(), snapshot()];
    parallelize(model, mesh, { '': fullySharded('dp'), ...vocabPlan('tp') });
    expect(snapshot()).toEqual(before);
    model.forward(sw.tensor([[1n, 2n]]));
    expect(model.parameters().filter((each, i) => each === parameters[i])).toHaveLength(parameters.length);
    expect(model.head.weight === model.tokens.weight).toBe(true);
    expect(String(model.head.weight.grad!.layout)).toBe(String(model.head.weight.layout));
    expect(model.head.weight.layout.dims.flat().sort()).toEqual(['dp', 'tp']);
    expect([model.config, model.stage]).toEqual([{ stage: 1 }, 'mine']);
  });

  it.each<[ParallelPlan, string, RegExp]>([
    [{ 'blocks.down': rowParallel('tp') }, 'INVALID_ARGUMENT', /'blocks.down' matches no module/],
    [{ '{head,haed}': columnParallel('tp') }, 'INVALID_ARGUMENT', /'haed' matches no module/],
    [{ norm: columnParallel('tp') }, 'INVALID_ARGUMENT', /cannot apply to 'norm': it is a LayerNorm/],
    [{ head: vocabParallel('tp') }, 'INVALID_ARGUMENT', /an Embedding/],
    [{ head: 'column' as never }, 'INVALID_ARGUMENT', /Pass a style/],
    [{ '': dataParallel('pp') }, 'LAYOUT', /no axis 'pp'/],
    [{ tokens: vocabParallel('tp'), head: rowParallel('tp') }, 'LAYOUT', /'tokens.weight' is sharded over tp/],
    [{ '': fullySharded('tp') }, 'LAYOUT', /sharded over tp/],
  ])('refuses a bad plan, and changes nothing (%#)', (plan, code, message) => {
    const model = new Transformer(sw);
    assertRefuses(() => parallelize(model, mesh, { ...tensorPlan('tp'), ...plan }), code as never, message);
    expect(model.forward(sw.tensor([[1n]])).layout.mesh.isStandalone).toBe(true);
  });

  it('composes with an earlier call on the same mesh, and refuses another mesh', () => {
    const model = parallelize(new Linear(sw, 4, 4), mesh, { '': columnParallel('tp') });
    parallelize(model, mesh, { '': fullySharded('dp') });
    expect(model.weight.layout.dims).toEqual([['tp', 'dp'], []]);
    expect(model.forward(sw.ones([2, 4])).layout.dims).toEqual([['dp'], ['tp']]);
    assertRefuses(() => parallelize(model, sw.mesh({ dp: 4 }), {}), 'MESH_MISMATCH');
  });

  it('gathers a shared input again after it was written', () => {
    const layer = parallelize(new Linear(sw, 4, 4, { bias: false }), mesh, { '': columnParallel('tp') });
    const x = sw.ones([2, 4], { layout: mesh.layout('tp') });
    const first = valuesOf(layer.forward(x));
    expect(trafficOf(sw, () => layer.forward(x))).toEqual([]);
    expect(valuesOf(layer.forward(x.mul_(2)))).toEqual(first.map((value) => 2 * value));
  });

  it('runs in a strict runtime', () => {
    const strict = createRuntime({ strict: true });
    const model = parallelize(new Transformer(strict), mesh, { '': fullySharded('dp'), ...vocabPlan('tp') });
    expect(model.forward(strict.zeros([4, 3], { dtype: 'int64' })).layout.dims).toEqual([['dp'], [], ['tp']]);
  });
});

describe('a fully sharded model', () => {
  const [WIDTH, LAYERS, RANKS] = [16, 5, 4];
  const WEIGHT_BYTES = WIDTH * WIDTH * 4;

  /** Follows the blocks of the size of a whole weight: how many there were, and how many were not given back. */
  function watched() {
    const live = new Set<unknown>();
    const counts = { made: 0, live };
    class Watcher extends CpuBackend {
      override allocate(block: Block) {
        super.allocate(block);
        if (block.byteLength === WEIGHT_BYTES) counts.made += Number(Boolean(live.add(block)));
      }
      override release(block: Block) {
        live.delete(block);
        super.release(block);
      }
    }
    const own = createRuntime({
      configure: (c) => void c.rebind(TOKENS.device).toConstantValue(deviceOn(new Watcher(1))),
    });
    const model = new Sequential(own, ...Array.from({ length: LAYERS }, () => new Linear(own, WIDTH, WIDTH)));
    parallelize(model, own.mesh({ dp: RANKS }), { '': fullySharded('dp') });
    return { own, model, counts };
  }

  it('never makes a whole weight when it is created, and keeps none after either pass', () => {
    const { own, model, counts } = watched();
    model.stateDict();
    expect(counts.made).toBe(0);
    // Frozen, so that no gradient has that size.
    for (const parameter of model.parameters()) parameter.requiresGrad = false;
    const output = model.forward(own.ones([RANKS, WIDTH], { requiresGrad: true }));
    expect([counts.made, counts.live.size]).toEqual([LAYERS * RANKS, 0]);
    output.sum().backward();
    expect([counts.made, counts.live.size]).toEqual([2 * LAYERS * RANKS, 0]);
  });

  it('refuses a backward pass after its weights changed', () => {
    const { own, model } = watched();
    const loss = model.forward(own.ones([RANKS, WIDTH])).sum();
    own.noGrad(() => (model[1] as Linear).weight.mul_(2));
    assertRefuses(() => loss.backward(), 'GRADIENT', /written in place/);
  });

  it('has second derivatives', () => {
    const [sharded, alone] = [{ '': fullySharded('dp') }, undefined].map((plan) => {
      sw.manualSeed(1);
      const model = new Linear(sw, 3, 4, { dtype: 'float64' });
      if (plan) parallelize(model, mesh, plan);
      const x = sw.randn([5, 3], { dtype: 'float64', requiresGrad: true });
      const [slope] = sw.grad(model.forward(x).tanh().sum(), x, { createGraph: true });
      slope.square().sum().backward();
      return valuesOf(model.weight.grad!);
    });
    assertClose(sharded, alone, 1e-13);
  });
});

describe('localMap', () => {
  const outLayouts = mesh.layout('dp');
  const leaf = () => sw.ones([4], { layout: outLayouts, requiresGrad: true });
  const squared = (x: Tensor) => localMap(([own]) => own.square(), [x], { outLayouts });

  it('keeps the uneven cuts of an input, and moves no data', () => {
    const x = sw.arange(5, { layout: outLayouts.withCuts(0, [0, 5, 5]) });
    const { result, collectives } = sw.trace(() => localMap(([own]) => own.repeat(2), [x], { outLayouts }));
    expect([result.layout.cuts[0], collectives]).toEqual([[0, 10, 10], []]);
  });

  it('frees its graph unless it is retained', () => {
    const x = leaf();
    const loss = squared(x).sum();
    loss.backward({ retainGraph: true });
    loss.backward();
    expect(x.grad!.toArray()).toEqual([4, 4, 4, 4]);
    assertRefuses(() => loss.backward(), 'GRADIENT', /freed/);
    expect(sw.noGrad(() => squared(x)).requiresGrad).toBe(false);
  });

  it('refuses second derivatives and bad arguments', () => {
    const x = leaf();
    assertRefuses(() => sw.grad(squared(x).sum(), x, { createGraph: true }), 'GRADIENT', /createGraph/);
    assertRefuses(() => localMap(([own]) => own, [], { outLayouts }), 'INVALID_ARGUMENT', /inputs/);
    assertRefuses(() => localMap(([own]) => own, [x], { outLayouts, inLayouts: [] }), 'INVALID_ARGUMENT', /inLayouts/);
    assertRefuses(() => localMap(([own]) => own, [x], { outLayouts: sw.mesh({ a: 2 }).layout() }), 'MESH_MISMATCH');
  });
});
