/** What training must get right beside the arithmetic: gradients that are absent or kept, and state that changes. */
import { describe, expect, it, vi } from 'vitest';
import { createRuntime, type Tensor } from '../../src/index.js';
import {
  AdamW,
  dataParallel,
  Dropout,
  Linear,
  Module,
  parallelize,
  Sequential,
  spectralNorm,
  Trainer,
} from '../../src/train/index.js';
import { Device } from '../../src/device/device.js';
import { neg } from '../../src/plugins/index.js';
import { assertRefuses } from '../suites/suite.js';

const sw = createRuntime();
const mesh = sw.mesh({ dp: 2 });
const loss = (output: Tensor) => output.square().mean();
const input = () => sw.randn([4, 3], { seed: 1, requiresGrad: true });

class Block extends Module {
  used = new Linear(sw, 3, 3);
  spare = new Linear(sw, 3, 3);
  drop = new Dropout(sw, 0.5);
  kept?: Tensor;

  constructor(private readonly keep?: (hidden: Tensor) => Tensor) {
    super(sw);
  }

  forward(x: Tensor) {
    const hidden = this.used.forward(x);
    this.kept = this.keep?.(hidden);
    return this.drop.forward(hidden);
  }
}

/** A model of one block, with the same weights and draws each time. */
function build(recomputed: boolean, make = () => new Block()) {
  sw.manualSeed(0);
  const block = make();
  const model = new Sequential(sw, block);
  return { block, model, trainer: new Trainer(model, { loss, microBatches: 2, recompute: recomputed ? ['0'] : [] }) };
}

const gradientsOf = (model: Module) => model.parameters().map(({ grad }) => grad?.toArray() ?? null);

describe('a recomputed module', () => {
  it('leaves a parameter that it did not use without a gradient', () => {
    const [plain, recomputed] = [false, true].map((flag) => {
      const { model, trainer } = build(flag);
      trainer.accumulate(0, input().detach(), input().detach());
      return gradientsOf(model);
    });
    expect(recomputed).toEqual(plain);
    expect(recomputed.map(Boolean)).toEqual([true, true, false, false]);
  });

  it('runs again on the buffers that it had, and writes them once', () => {
    const normed = () => {
      const block = new Block();
      spectralNorm(block.used);
      return block;
    };
    const [plain, recomputed] = [false, true].map((flag) => {
      const { model } = build(flag, normed);
      loss(model.forward(input()).add(model.forward(input())) as Tensor).backward();
      return [gradientsOf(model), model.namedBuffers().map(([, buffer]) => buffer.toArray())];
    });
    expect(recomputed).toEqual(plain);
  });

  it('runs again in the mode that it had', () => {
    const [plain, recomputed] = [false, true].map((flag) => {
      const { model, block } = build(flag);
      const total = loss(model.forward(input()));
      model.eval();
      total.backward();
      return [gradientsOf(model), block.drop.training];
    });
    expect(recomputed).toEqual(plain);
  });

  it('refuses a frozen weight that was written since', () => {
    const { model, block } = build(true);
    block.used.weight.requiresGrad = false;
    const total = loss(model.forward(input()));
    block.used.weight.fill_(9);
    assertRefuses(() => total.backward(), 'GRADIENT', /needs its weight.*written in place/);
  });

  it('passes gradients through a result that it keeps in a field', () => {
    const [plain, recomputed] = [false, true].map((flag) => {
      const { model, block } = build(flag, () => new Block((hidden) => hidden.tanh().mean()));
      loss(model.forward(input())).add(block.kept!).backward();
      return gradientsOf(model);
    });
    expect(recomputed).toEqual(plain);
  });
});

describe('a gradient', () => {
  it('that an op saved is not used after the same pass has added to it', () => {
    const [w, x] = [input(), input()];
    w.mul(3).sum().backward();
    assertRefuses(() => x.mul(w.grad!).sum().add(w.mul(10).sum()).backward(), 'GRADIENT', /written in place/);
  });

  it.each([undefined, mesh.layout('dp')])('that is kept follows later passes, with the batch as %s', (layout) => {
    const w = sw.ones([1], { layout: layout?.mesh.layout(), requiresGrad: true });
    const pass = () => sw.ones([4], { layout }).mul(w).sum().backward();
    pass();
    const kept = w.grad!;
    pass();
    expect(kept.item()).toBe(8);
    pass();
    kept.zero_();
    expect(w.grad!.item()).toBe(0);
  });

  it('is freed by the pass, unless the vjp detached it', () => {
    const seen: Tensor[] = [];
    const own = createRuntime({
      plugins: [{ ...neg, name: 'spy', vjp: (grad: Tensor) => (seen.push(grad, grad.detach()), [grad.neg()]) }],
    });
    const x = own.ones([2 ** 16], { requiresGrad: true });
    own
      .call('spy', [x.mul(5)])
      .mul(3)
      .sum()
      .backward();
    assertRefuses(() => seen[0].data(), 'DISPOSED');
    expect([seen[1].min().item(), seen[1].max().item(), x.grad!.mean().item()]).toEqual([3, 3, -15]);
  });
});

describe('training takes', () => {
  it('a batch in an object, and keeps the identity of an object with nothing to shard', () => {
    class Keyed extends Module {
      forward({ x }: { x: Tensor }, notes: { calls: number }) {
        notes.calls++;
        return x.neg();
      }
    }
    const notes = { calls: 0 };
    const output = parallelize(new Keyed(sw), mesh, { '': dataParallel('dp') }).forward({ x: input() }, notes);
    expect([output.layout.dims, notes.calls]).toEqual([[['dp'], []], 1]);
  });

  it('a count that is a bigint', () => {
    const trainer = new Trainer(new Linear(sw, 3, 1), {
      loss: (output) => output.mul(0).sum().add(2),
      microBatches: 2,
      count: (target) => target.ne(9).sum().item(),
    });
    expect(trainer.accumulate(0, input().detach(), input().detach()).item()).toBe(2);
  });

  it('a bias that is removed after a bfloat16 trainer was made', () => {
    const layer = new Linear(sw, 3, 1);
    const trainer = new Trainer(layer, { loss, computeDType: 'bfloat16' });
    layer.bias = null;
    trainer.accumulate(0, input().detach(), input().detach());
    expect(layer.weight.grad!.shape).toEqual([1, 3]);
  });

  it('a parameter that is reshaped between steps', () => {
    const [kept, reshaped] = [[12], [12, 1]].map((shape) => {
      const w = input().detach().flatten().clone().requiresGrad_();
      const optimizer = new AdamW([w]);
      for (let step = 0; step < 2; step++) {
        optimizer.zeroGrad();
        loss(w).backward();
        optimizer.step();
        sw.noGrad(() => w.reshape_(shape));
      }
      return w.data();
    });
    expect(reshaped).toEqual(kept);
  });
});

describe("an optimizer's first step", () => {
  it('changes no parameter if there is no memory for the state of a later one', () => {
    const parameters = [3, 1000].map((length) => sw.ones([length], { requiresGrad: true }));
    for (const parameter of parameters) parameter.sum().backward();
    const optimizer = new AdamW(parameters);
    const { allocate } = Device.prototype;
    const spy = vi.spyOn(Device.prototype, 'allocate').mockImplementation(function (this: Device, bytes) {
      if (bytes >= 4000) throw new Error('full');
      return allocate.call(this, bytes);
    });
    try {
      expect(() => optimizer.step()).toThrow(/full/);
    } finally {
      spy.mockRestore();
    }
    expect([parameters[0].toArray(), optimizer.stateDict()['0.step']]).toEqual([[1, 1, 1], 0]);
  });
});
