/** A parameter that a module uses is trained and saved, or the mistake is named. */
import { describe, expect, it } from 'vitest';
import { createRuntime, type Tensor } from '../../src/index.js';
import {
  fullySharded,
  init,
  Linear,
  Module,
  parallelize,
  parameter,
  Sequential,
  SGD,
  Trainer,
} from '../../src/train/index.js';
import { assertRefuses } from '../suites/suite.js';

const sw = createRuntime({ seed: 0 });
const mesh = sw.mesh({ dp: 2 });
const x = sw.ones([4, 2]);
const weight = () => init.constant_(parameter(sw, [2]), 2);
const layer = () => new Linear(sw, 2, 2, { bias: false });
const namesOf = (module: Module) => Object.keys(module.stateDict());

/** A module with these fields, whose forward is `run`. */
function moduleOf<Fields extends object>(fields: Fields, run: (self: Fields, x: Tensor) => Tensor = (_, x) => x) {
  class Model extends Module {
    forward(input: Tensor) {
      return run(this as unknown as Fields, input);
    }
  }
  return Object.assign(new Model(sw), fields);
}

function step(model: Module & { forward(x: Tensor): Tensor }, optimizer: SGD) {
  model.zeroGrad();
  (model.forward(x) as Tensor).sum().backward();
  optimizer.step();
}

class Box<Item> {
  constructor(public item: Item) {}
}

describe('what lies in maps, sets and instances', () => {
  const make = () =>
    moduleOf(
      {
        heads: new Map<unknown, Linear>([
          ['a', layer()],
          [{}, layer()],
        ]),
        last: layer(),
        gains: new Set([weight(), weight()]),
        box: new Box(new Map([[7, weight()]])),
      },
      ({ heads, last, gains, box }, input) => {
        const hidden = [...heads.values(), last].reduce((h, each) => each.forward(h), input);
        return [...gains, box.item.get(7)!].reduce((h, gain) => h.mul(gain), hidden);
      },
    );

  it('is listed in order, trained and sharded', () => {
    const [plain, sharded] = [make(), make()];
    expect(namesOf(plain).join(' ')).toBe('gains.0 gains.1 box.item.7 heads.a.weight heads.1.weight last.weight');
    sharded.loadStateDict(plain.stateDict());
    parallelize(sharded, mesh, { '': fullySharded('dp') });
    const before = plain.parameters().map((each) => each.clone());
    for (const model of [plain, sharded]) step(model, new SGD(model.parameters(), { lr: 0.1 }));
    sharded.parameters().forEach((each, i) => {
      expect(each.layout.dims.flat()).toEqual(['dp']);
      expect(each.sub(plain.parameters()[i]).abs().amax().item()).toBeLessThan(1e-6);
      expect(each.ne(before[i]).all().item()).toBe(true);
    });
    expect(plain.eval().heads.get('a')!.training).toBe(false);
  });

  it('gets no second name, and is no buffer', () => {
    const context = new Box<unknown[]>([]);
    const layers = Array.from({ length: 30 }, () => Object.assign(layer(), { context }));
    const model = moduleOf({ index: new Map([['first', layers[0]]]), layers, cache: new Map([[4, x]]) });
    context.item.push(model, ...layers, layers[1].weight);
    expect(namesOf(model)).toEqual(layers.map((_, i) => `layers.${i}.weight`));
  });

  it('is found at the end of a long chain, and no getter is called', () => {
    const end = Object.defineProperty(new Box(weight()), 'trap', { enumerable: true, get: () => expect.fail() });
    const chain = Array.from({ length: 20_000 }).reduce<Box<unknown>>((inner) => new Box(inner), end);
    expect(moduleOf({ chain }).parameters()).toHaveLength(1);
  });

  it('may not share a name', () => {
    const keys = new Map<unknown, Tensor>([
      [1, weight()],
      ['1', weight()],
    ]);
    assertRefuses(() => moduleOf({ keys }).stateDict(), 'INVALID_ARGUMENT', /two tensors have the path 'keys.1'/);
  });
});

describe('a weight that was computed', () => {
  const COMPUTED: [string, (old: Tensor) => Tensor][] = [
    ['sharded by hand', (old) => old.redistribute(mesh.layout('dp'))],
    ['scaled', (old) => old.mul(0.5)],
    ['transposed', (old) => old.t()],
  ];

  it.each(COMPUTED)('is named by the lists and by the next step: %s', (_name, compute) => {
    const inner = layer();
    const model = new Sequential(sw, inner);
    const optimizer = new SGD(model.parameters());
    step(model, optimizer);
    inner.weight = compute(inner.weight);
    for (const use of [() => model.parameters(), () => model.stateDict(), () => step(model, optimizer)])
      assertRefuses(use, 'GRADIENT', /'0.weight' was computed/);
    inner.weight = inner.weight.detach().clone().requiresGrad_();
    step(model, new SGD(model.parameters()));
  });

  it('is named if it is a copy of a tied one, and not if it is a view', () => {
    const [first, second] = [layer(), layer()];
    const model = new Sequential(sw, first, second);
    second.weight = first.weight.t();
    step(model, new SGD(model.parameters()));
    for (const copy of [first.weight.redistribute(mesh.layout('dp')), first.weight.to('float64')]) {
      second.weight = copy;
      assertRefuses(() => model.stateDict(), 'GRADIENT', /'1.weight' was computed/);
    }
  });

  it('is not confused with a result that a module keeps', () => {
    const keeper = moduleOf({ w: weight(), kept: [] as Tensor[] }, (self, h) => (self.kept.push(h, h.mul(self.w)), h));
    const model = new Sequential(sw, layer(), keeper);
    const output = model.forward(x.clone().requiresGrad_().mul(2));
    keeper.kept.push(output.sum());
    for (let i = 0; i < 1100; i++) (model[0] as Linear).forward(x);
    expect([namesOf(keeper), namesOf(model)]).toEqual([['w'], ['0.weight', '1.w']]);
  });
});

describe('a parameter that no search can find', () => {
  class Private extends Module {
    open = layer();
    readonly #inner = layer();

    forward(input: Tensor) {
      return this.#inner.forward(this.open.forward(input));
    }
  }
  const closing = (w: Tensor) => new Sequential(sw, layer(), (h) => h.mul(w));

  it.each([
    ['in a #private field', () => new Private(sw)],
    ['in a closure', () => closing(sw.ones([2], { requiresGrad: true }))],
    ['made by each call', () => new Sequential(sw, layer(), (h) => layer().forward(h))],
  ])('is named once it has been used: %s', (_name, make) => {
    const model = make();
    const optimizer = new SGD(model.parameters());
    const before = model.parameters()[0].toArray();
    const [first] = model.parameters();
    for (const use of [() => step(model, optimizer), () => model.parameters(), () => model.stateDict()])
      assertRefuses(use, 'GRADIENT', /forward of \w+ uses a parameter float32\[2.* no public field holds/);
    expect(first.toArray()).toEqual(before);
  });

  it('is named in a stage', () => {
    const model = new Sequential(sw, layer(), new Private(sw));
    const stages = [0, 1].map((id) => ({ id, mesh: mesh.slice({ dp: id }), modules: [`${id}`] }));
    const trainer = new Trainer(model, { loss: (y) => y.mean(), stages });
    const optimizer = new SGD(model.parameters());
    trainer.accumulate(0, x, x);
    assertRefuses(() => optimizer.step(), 'GRADIENT', /forward of '1' uses a parameter/);
  });

  it('is no mistake if it is frozen, an argument, in an optimizer or in another model', () => {
    const [frozen, own, other] = [weight().requiresGrad_(false), weight(), moduleOf({ w: weight() })];
    other.stateDict();
    new SGD([own]);
    for (const w of [frozen, own, other.w]) {
      const model = closing(w);
      const optimizer = new SGD(model.parameters());
      step(model, optimizer);
      model.forward(weight());
      optimizer.step();
      expect(namesOf(model)).toEqual(['0.weight']);
    }
  });
});

describe('a parameter that came after the optimizer', () => {
  it('is named, until an optimizer has it', () => {
    const model = new Sequential(sw, layer(), layer());
    const optimizer = new SGD(model.parameters());
    const head = (model[1] = layer());
    assertRefuses(() => step(model, optimizer), 'GRADIENT', /^step: .*'1.weight' after this optimizer was made/);
    new SGD([head.weight]);
    parallelize(model, mesh, { '': fullySharded('dp') });
    step(model, optimizer);
  });

  it('is not one that was left out of it', () => {
    const model = new Sequential(sw, layer(), layer());
    const [left, trained] = model.parameters();
    const before = [left.toArray(), trained.toArray()];
    const optimizer = new SGD([trained]);
    step(parallelize(model, mesh, { '': fullySharded('dp') }), optimizer);
    expect(left.toArray()).toEqual(before[0]);
    expect(trained.toArray()).not.toEqual(before[1]);
  });
});

describe('a field with a result of a tensor that an optimizer has', () => {
  it('is no mistake, unless it has taken the place of that parameter', () => {
    const prompt = weight();
    const model = moduleOf({ own: weight(), context: x }, (self, input) => input.mul(self.own).mul(self.context));
    const optimizer = new SGD([...model.parameters(), prompt], { lr: 0.125 });
    model.context = prompt.mul(1);
    step(model, optimizer);
    expect([prompt.toArray(), namesOf(model)]).toEqual([[1, 1], ['own']]);

    model.own = model.own.mul(0.5);
    assertRefuses(() => model.stateDict(), 'GRADIENT', /'own' was computed/);
  });
});
