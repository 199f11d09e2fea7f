/** A model cannot tell how it is run: each case gives what it gives standalone. */
import { describe, expect, it } from 'vitest';
import { createRuntime, type Tensor } from '../../src/index.js';
import {
  columnParallel,
  dataParallel,
  fullySharded,
  Linear,
  localMap,
  Module,
  parallelize,
  Sequential,
  sequenceParallel,
  SGD,
  Trainer,
  unbatched,
  type Stage,
  type TrainerOptions,
} from '../../src/train/index.js';
import { assertClose } from '../pipeline-model.js';
import { assertRefuses, trafficOf } from '../suites/suite.js';

const sw = createRuntime();
const mesh = sw.mesh({ dp: 2 });
const grid = sw.mesh({ pp: 2, dp: 2 });
const rows = (seed = 1, count = 4) => sw.randn([count, 3], { seed });
const flat = (...tensors: (Tensor | null | undefined)[]) => tensors.flatMap((x) => [...x!.data()] as number[]);
const gradients = (model: Module) => flat(...model.parameters().map(({ grad }) => grad));
const loss = (y: Tensor) => y.square().mean();
const stagesOf = (...paths: string[]): Stage[] =>
  paths.map((path, id) => ({ id, mesh: grid.slice({ pp: id % 2 }), modules: [path] }));

/** A layer with code of its own, and the same weights for each `seed`. */
class Custom<Input = Tensor, Output = Tensor> extends Linear {
  side?: Tensor;

  constructor(
    private readonly code: (self: Custom<Input, Output>, input: Input) => Output,
    seed = 0,
  ) {
    super((sw.manualSeed(seed), sw), 3, 3);
  }

  project(x: Tensor): Tensor {
    return super.forward(x);
  }

  override forward(input: Input | Tensor): Output & Tensor {
    return this.code(this, input as Input) as Output & Tensor;
  }
}
const plain = (seed: number) => new Custom((self, x) => self.project(x).tanh(), seed);

class Cache {
  keys: Tensor | undefined;
  readonly table = sw.zeros([4, 2, 3]);
  readonly notes = new Map<string, Tensor>();
  #calls = 0;

  next(): number {
    return this.#calls++;
  }
}

const STYLES = {
  data: dataParallel('dp'),
  'fully sharded': fullySharded('dp'),
  column: columnParallel('dp'),
  sequence: sequenceParallel('dp', { dim: 0 }),
};

describe.each(Object.entries(STYLES))('under the %s style', (_name, style) => {
  const both = <Input, Result>(
    code: (self: Custom<Input>, input: Input) => Tensor,
    run: (model: Custom<Input>) => Result,
  ) => [run(parallelize(new Custom(code), mesh, { '': style })), run(new Custom(code))] as const;

  it('caches in instances and maps are filled, through views too', () => {
    const [got, expected] = both<{ x: Tensor; cache: Cache }, number[]>(
      (self, { x, cache }) => {
        const key = self.project(x);
        cache.keys = cache.keys ? sw.cat([cache.keys, key], 1) : key;
        cache.table.select(1, cache.next()).copy_(key);
        cache.notes.set('last', x);
        return cache.table.sum(1).add(cache.keys.sum(1, true));
      },
      (model) => {
        const cache = new Cache();
        const outputs = [1, 2].map((seed) => model.forward({ x: rows(seed), cache }));
        outputs[1].sum().backward();
        return [...flat(...outputs, cache.table, cache.keys, cache.notes.get('last')), ...gradients(model)];
      },
    );
    assertClose(got, expected);
  });

  it('writes reach the input and the parameters, and later reads see them', () => {
    const [got, expected] = both<Tensor, number[]>(
      (self, x) => {
        const before = sw.noGrad(() => self.project(x));
        x.mul_(2).t().select(0, 1).fill_(1);
        sw.noGrad(() => self.weight.clamp_(-0.1, 0.1));
        return self.project(x).add(before);
      },
      (model) => {
        const x = rows();
        const y = model.forward(x);
        loss(y).backward();
        return [...flat(x, y, model.weight), ...gradients(model)];
      },
    );
    assertClose(got, expected);
  });

  it('forward has the objects of its caller and its own parameters', () => {
    const x = rows();
    const model = new Custom((self, given: Tensor) => {
      expect([given === x, self.weight === weight]).toEqual([true, true]);
      return self.project(given);
    });
    const { weight } = parallelize(model, mesh, { '': style });
    expect(model.forward(x).layout.dims.flat()).toEqual(['dp']);
  });
});

describe('the batch styles', () => {
  it('find the batch in any container, shard its views, and leave what is unbatched', () => {
    const layouts: unknown[] = [];
    const model = new Custom<Map<string, Set<Tensor>>>((_, given) => {
      const [mask, x] = given.get('all')!;
      layouts.push(...[mask.neg(), x.t().neg(), localMap(([own]) => own, [x], { outLayouts: mesh.layout('dp') })]);
      return x;
    });
    parallelize(model, mesh, { '': dataParallel('dp') });
    model.forward(new Map([['all', new Set([unbatched(sw.ones([4, 4])), rows()])]]));
    expect((layouts as Tensor[]).map(({ layout, shape }) => [layout.dims, shape[0]])).toEqual([
      [[[], []], 4],
      [[[], ['dp']], 3],
      [[['dp'], []], 4],
    ]);
  });

  it('use a parameter that was replaced', () => {
    const model = parallelize(new Linear(sw, 3, 1, { bias: false }), mesh, { '': fullySharded('dp') });
    model.weight = sw.ones([1, 3], { requiresGrad: true });
    expect(model.forward(sw.ones([2, 3])).toArray()).toEqual([[3], [3]]);
  });
});

describe.each(['gpipe', '1f1b'] as const)('in a %s pipeline', (schedule) => {
  type Options = Partial<TrainerOptions<never, never>>;
  const staged: Options = { stages: stagesOf('0', '1'), schedule, plan: { '': fullySharded('dp') } };
  const step = (model: Module, options: Options, input: unknown = rows(), target: unknown = rows(2)) =>
    new Trainer<never, never>(model, { loss, microBatches: [1, 2, 1], ...options }).accumulate(
      0,
      input,
      target as never,
    );
  const same = (run: (options: Options) => number[]) => {
    const expected = run({});
    assertClose(run(staged), expected);
    assertClose(
      sw.scope(() => run({ ...staged, recompute: ['*'] })),
      expected,
    );
  };

  it('a stage gets the very object that the one before returned', () => {
    same((options) => {
      const sent = new Set<unknown>();
      const first = new Custom((self, x: Tensor) => {
        const output = Object.assign(new Cache(), { keys: self.project(x) });
        output.notes.set('skip', output.keys.sin());
        return (sent.add(output), output as never);
      });
      const second = new Custom((self, cache: Cache) => {
        expect([sent.has(cache), cache.next()]).toEqual([true, 0]);
        return self.project(cache.keys!.flatten().view(-1, 3)).add(cache.notes.get('skip')!);
      }, 1);
      const model = new Sequential(sw, first, second);
      return [...flat(step(model, options)), ...gradients(model)];
    });
  });

  it("the loss gets its own micro-batch's side outputs, and the parameters of any stage", () => {
    same((options) => {
      const first = new Custom((self, x: Tensor) => ((self.side = self.project(x).square().mean()), self.project(x)));
      const model = new Sequential(sw, first, plain(1));
      const penalized = (y: Tensor) => loss(y).add(first.side!).add(first.weight.square().sum());
      return [...flat(step(model, { ...options, loss: penalized }), first.side), ...gradients(model)];
    });
  });

  it('an input with a graph of its own gets its gradient', () => {
    same((options) => {
      const source = rows().requiresGrad_();
      step(new Sequential(sw, plain(0), plain(1)), options, source.exp());
      return flat(source.grad);
    });
  });

  it('a module or parameter that is replaced is placed, keyed and trained', () => {
    const figures = (options: Options) => {
      const model = new Sequential(sw, plain(0), plain(1));
      const trainer = new Trainer<never, Tensor>(model, {
        loss,
        microBatches: 2,
        recompute: ['1'],
        ...options,
      } as never);
      trainer.accumulate(0, rows(), rows());
      model[1] = new Custom((self, x: Tensor) => self.project(x).dropout(0.5), 2);
      (model[0] as Linear).weight = rows(3, 3).requiresGrad_();
      return { model, values: [...flat(trainer.accumulate(1, rows(), rows())), ...gradients(model)] };
    };
    const { model, values } = figures(staged);
    assertClose(values, figures({}).values);
    expect(model.parameters().map(({ layout }) => String(layout.mesh).slice(-4))).toEqual([
      '0, 1',
      '0, 1',
      '2, 3',
      '2, 3',
    ]);
  });

  it('a value of a later micro-batch is refused, in a closure or a buffer', () => {
    let stash: Tensor;
    const stashing = new Custom((self, x: Tensor) => (stash = self.project(x)));
    const reading = { ...staged, microBatches: 2, loss: (y: Tensor) => loss(y).add(stash.mean()) };
    assertRefuses(
      () => step(new Sequential(sw, stashing, plain(1)), reading),
      'INVALID_ARGUMENT',
      /micro-batch 1 has made/,
    );

    const counting = new Custom((self, x: Tensor) => (self.side!.add_(1), self.project(x)));
    counting.side = sw.zeros([]);
    const scaled = { ...staged, loss: (y: Tensor) => loss(y).mul(counting.side!) };
    assertRefuses(() => step(new Sequential(sw, counting, plain(1)), scaled), 'INVALID_ARGUMENT', /reads model.0.side/);
  });

  it("side effects of the model's own forward, which no stage would have, are refused", () => {
    class Counting extends Sequential {
      calls = 0;
      override forward(x: Tensor) {
        this.calls++;
        return super.forward(x);
      }
    }
    const model = new Counting(sw, plain(0), plain(1));
    assertRefuses(() => step(model, staged), 'INVALID_ARGUMENT', /writes 'calls'/);
    expect(model.calls).toBe(0);
  });

  it('a step that throws leaves the gradients as they were', () => {
    for (const options of [{}, staged]) {
      const model = new Sequential(sw, plain(0), plain(1));
      let calls = 0;
      const failing = (y: Tensor) => (++calls % 6 === 3 ? y : loss(y));
      const trainer = new Trainer(model, { microBatches: 3, ...(options as object), loss: failing });
      const weights = flat(...model.parameters());
      assertRefuses(() => trainer.accumulate(0, rows(), rows()), 'GRADIENT');
      new SGD(model.parameters(), { lr: 1 }).step();
      expect(flat(...model.parameters())).toEqual(weights);

      sw.scope(() => trainer.accumulate(0, rows(), rows()));
      const before = gradients(model);
      assertRefuses(() => sw.scope(() => trainer.accumulate(0, rows(), rows())), 'GRADIENT');
      expect(gradients(model)).toEqual(before);
    }
  });
});

describe('micro-batches', () => {
  interface Input {
    x: Tensor;
    mask?: Tensor;
    log?: number[];
  }

  it("are in the caller's own objects, and leave what is unbatched whole", () => {
    const input: Input = { x: rows(), mask: unbatched(sw.ones([4, 4])), log: [] };
    const { x } = input;
    const model = new Custom<Input>((self, given) => {
      given.log!.push(Number(given === input), given.x.shape[0], given.mask!.shape[0]);
      return self.project(given.x);
    });
    new Trainer(model, { loss, microBatches: [3, 1] }).accumulate(0, input, x);
    expect([input.log, input.x === x]).toEqual([[1, 3, 4, 1, 1, 4], true]);
  });

  it.each([{}, { stages: stagesOf('0', '1') }])('fill a cache as the whole batch does (%#)', (options) => {
    type Cached = { x: Tensor; layers: { keys: Tensor }[]; named: Map<string, Tensor>; last: Tensor | null };
    const figures = (microBatches: number | number[]) => {
      const remembering = new Custom<Cached>((self, given) => {
        const key = self.project(given.x).detach();
        const layer = (given.layers[0] ??= { keys: key.neg() });
        given.named.set('key', (given.last = layer.keys = sw.cat([layer.keys, key], 1)));
        return self.project(given.x).mul(layer.keys.sum(1, true));
      });
      const input: Cached = { x: rows(), layers: [], named: new Map(), last: null };
      const model = new Sequential(sw, remembering as never, plain(1));
      const trainer = new Trainer(model, { loss, microBatches, ...options });
      const losses = [0, 1].map((step) => trainer.accumulate(step, input, rows()));
      return flat(...losses, ...input.layers.map(({ keys }) => keys), input.named.get('key'), input.last);
    };
    for (const microBatches of [2, [1, 3]]) assertClose(figures(microBatches), figures(1));
  });

  it('may be frozen, and name a tensor with other rows', () => {
    const trainer = new Trainer<Tensor, Input>(new Custom<Input>((self, { x }) => self.project(x)), {
      loss: (y, { x }) => y.mseLoss(x),
      microBatches: 2,
    });
    const [open, frozen] = [{ x: rows() }, Object.freeze({ x: rows() })];
    expect(trainer.accumulate(0, frozen, frozen).item()).toBe(trainer.accumulate(0, open, open).item());
    const odd = { x: rows(), mask: sw.ones([3, 3]) };
    assertRefuses(() => trainer.accumulate(0, odd, open), 'SHAPE', /input.mask has shape \[3, 3\].*unbatched/);
  });

  it.each([undefined, mesh.layout('dp')])(
    'give back the rows that they write or replace, with the batch as %s',
    (layout) => {
      const input = { x: sw.ones([4, 3], { layout }), mask: sw.arange(4, { layout }) };
      const model = new Custom<Input>((self, given) => {
        given.mask = given.mask!.add(10);
        return self.project(given.x.mul_(2));
      });
      new Trainer(model, { loss, microBatches: [3, 1] }).accumulate(0, input, rows());
      expect([input.x.sum().item(), input.mask.toArray()]).toEqual([24, [10n, 11n, 12n, 13n]]);
    },
  );
});

describe('a recomputed module', () => {
  const recomputed = (module: Module, flag: boolean) => {
    const model = new Sequential(sw, module as never);
    new Trainer(model, { loss, recompute: flag ? ['0'] : [] });
    return model;
  };
  /** With and without recomputation, inside a scope and outside. */
  const same = (run: (flag: boolean) => unknown) => {
    const expected = run(false);
    expect([run(true), sw.scope(() => run(true))]).toEqual([expected, expected]);
  };

  it('runs its code once, and draws once from its own generator', () => {
    same((flag) => {
      const [generator, seen] = [sw.generator(5), [] as Tensor[]];
      const model = recomputed(
        new Custom((self, x: Tensor) => {
          const hidden = self
            .project(x)
            .mul(sw.rand([4, 3], { generator }))
            .sin();
          seen.push(hidden.mul(seen.length + 2));
          return self.project(hidden.dropout(0.5)).tanh();
        }),
        flag,
      );
      loss(model.forward(rows()).add(model.forward(rows(2))))
        .add(seen[0].sum())
        .backward();
      const figures = gradients(model);
      new SGD(model.parameters(), { lr: 1 }).step();
      return [figures, flat(...seen), generator.getState()];
    });
  });

  it('reads what it read the first time, whatever is written since', () => {
    same((flag) => {
      const block = new Custom((self, x: Tensor) => {
        const hidden = x.add(self.side!.add_(1).t());
        hidden.select(1, 0).mul_(3);
        return self.project(hidden.relu_()).sin();
      });
      block.side = sw.zeros([3, 4]);
      const [model, x] = [recomputed(block, flag), rows().requiresGrad_()];
      const stream = x.clone();
      for (let i = 0; i < 2; i++) stream.add_(model.forward(stream));
      loss(stream).backward();
      return [gradients(model), flat(x.grad, block.side)];
    });
  });

  it('reads a fully sharded parameter and a pending sum as they were before a write', () => {
    same((flag) => {
      const total = rows(2).redistribute(mesh.layout('dp')).sum(0);
      const block = new Custom((self, x: Tensor) => {
        const hidden = x.mul(self.bias!.clone()).mul(self.weight.select(0, 1).clone()).add(total.neg()).sin();
        sw.noGrad(() => [self.bias!, self.weight, total].map((each) => each.abs_().add_(1)));
        return hidden.mul(self.bias!.clone()).sin();
      });
      const model = recomputed(parallelize(block, mesh, { '': fullySharded('dp') }), flag);
      loss(model.forward(rows())).backward();
      return gradients(model);
    });
  });

  it('has second derivatives', () => {
    same((flag) => {
      const [model, x] = [recomputed(new Custom((self, x: Tensor) => self.project(x).sin().sin()), flag), rows()];
      const [slope] = sw.grad(model.forward(x.requiresGrad_()).sum(), x, { createGraph: true });
      loss(slope).backward();
      return gradients(model);
    });
  });

  it('refuses a write to what a gradient needs, as it would without', () => {
    const model = recomputed(new Custom((self, x: Tensor) => self.project(x).exp().add_(1).sin()), true);
    assertRefuses(() => loss(model.forward(rows())).backward(), 'GRADIENT', /exp needs its output/);
  });

  it('holds no activation between the passes, and gathers its weights once for each', () => {
    const held = () => sw.memory()[0].live;
    const x = rows(1, 4096);
    const deep = (self: Custom, given: Tensor) => [0, 1, 2, 3].reduce((h) => self.project(h).sin(), given);
    const [kept, dropped] = [false, true].map((flag) => {
      const model = recomputed(new Custom(deep), flag);
      return sw.scope(() => {
        const before = held();
        model.forward(x);
        return Math.round((held() - before) / (4096 * 3 * 4));
      });
    });
    expect([kept, dropped]).toEqual([8, 1]);

    const model = recomputed(parallelize(new Custom(deep), mesh, { '': fullySharded('dp') }), true);
    const traffic = trafficOf(sw, () => loss(model.forward(x)).backward());
    expect(traffic.filter((kind) => kind === 'allGather dp')).toHaveLength(4);
  });
});
