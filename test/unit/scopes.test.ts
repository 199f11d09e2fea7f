import { describe, expect, it } from 'vitest';
import { Categorical, createRuntime, defineComposite, defineOp, elementwiseRule, local } from '../../src/index.js';
import type { LocalArray, Runtime, Tensor } from '../../src/index.js';
import { AdamW, Linear } from '../../src/train/index.js';
import { assertRefuses } from '../suites/suite.js';

const LENGTH = 4096;
const BYTES = 4 * LENGTH;

/** Without collecting garbage, which `sw.memory` does. */
const liveNow = (sw: Runtime) => sw.home.device.account.total!.live;

describe('a scope', () => {
  const sw = createRuntime({ seed: 0 });

  it('disposes of what it made, and leaves its inputs and results', () => {
    const x = sw.ones([3]);
    let inner!: Tensor;
    class Holder {
      constructor(readonly field: unknown) {}
    }
    const result = sw.scope(() => {
      inner = x.add(1);
      const cycle: unknown[] = [inner.mul(2)];
      cycle.push(cycle);
      return { cycle, view: inner.narrow(0, 1, 1), deep: new Holder(new Map([[1, new Set([x.neg()])]])), x };
    });
    assertRefuses(() => inner.data(), 'DISPOSED', /sw\.keep/);
    const [negated] = (result.deep.field as Map<number, Set<Tensor>>).get(1)!;
    expect([result.cycle[0] as Tensor, result.view, negated, x].map((each) => each.toArray())).toEqual([
      [4, 4, 4],
      [2],
      [-1, -1, -1],
      [1, 1, 1],
    ]);
  });

  it('hands its results to the scope around it, and never disposes of what is kept', () => {
    let [passed, kept]: Tensor[] = [];
    sw.scope(() => {
      passed = sw.scope(() => ((kept = sw.keep(sw.zeros([2]))), sw.ones([2])));
      expect(passed.toArray()).toEqual([1, 1]);
    });
    assertRefuses(() => passed.data(), 'DISPOSED');
    expect(kept.toArray()).toEqual([0, 0]);
  });

  it('frees everything if the function throws', () => {
    const before = liveNow(sw);
    expect(() => sw.scope(() => sw.ones([LENGTH]).add(sw.ones([3])))).toThrow(/add/);
    expect(liveNow(sw)).toBe(before);
  });

  it('leaves what a later backward pass, a model or an optimizer needs', () => {
    const run = (scoped: <T>(body: () => T) => T) => {
      sw.manualSeed(1);
      const model = scoped(() => new Linear(sw, 40, 40));
      const optimizer = new AdamW(model.parameters());
      for (let step = 0; step < 3; step++) {
        const loss = scoped(() =>
          model
            .forward(sw.randn([30, 40]))
            .tanh()
            .square()
            .mean(),
        );
        scoped(() => loss.backward());
        scoped(() => optimizer.step());
        optimizer.zeroGrad();
      }
      return [
        model.weight.toArray(),
        scoped(() => new Categorical({ logits: model.bias!.mul(2) }))
          .sample([4])
          .toArray(),
      ];
    };
    expect(run((body) => sw.scope(body))).toEqual(run((body) => body()));
  });

  it('leaves a tensor that an in-place view op gave new memory', () => {
    const x = sw.arange(6, { layout: sw.mesh({ a: 2 }).layout('a') }).reshape(1, 6);
    sw.scope(() => void x.reshape_([6]));
    expect(x.toArray()).toEqual([0n, 1n, 2n, 3n, 4n, 5n]);
  });

  it('refuses an asynchronous function', () => assertRefuses(() => sw.scope(async () => 1), 'INVALID_ARGUMENT'));
});

describe('what an op makes on its way', () => {
  const doubling = (keepsNothing: boolean, seen: LocalArray[]) =>
    defineOp({
      name: 'double',
      inputs: ['input'],
      keepsNothing,
      infer_layout: (inputs) => elementwiseRule(inputs),
      kernel([input], _attrs, site) {
        seen.push(local.full(site.device, input.shape, 2, input.dtype));
        return site.call('mul', [input, seen.at(-1)!]);
      },
    });

  it('is freed when a built-in op, its gradient or a redistribution ends', () => {
    const sw = createRuntime();
    const mesh = sw.mesh({ a: 2 });
    const x = sw.randn([LENGTH, 4], { layout: mesh.layout(null, 'a'), requiresGrad: true });
    const before = liveNow(sw);
    sw.scope(() =>
      x
        .softmax(1)
        .std(1)
        .add(x.redistribute(mesh.layout('a')).sum(1))
        .sum()
        .backward(),
    );
    x.grad!.dispose();
    expect(liveNow(sw)).toBe(before);
  });

  it('is freed for a plugin that promises to keep nothing, and stays for one that does not', () => {
    const live = [true, false].map((keepsNothing) => {
      const seen: LocalArray[] = [];
      const sw = createRuntime({ plugins: [doubling(keepsNothing, seen)] });
      const result = sw.scope(() => sw.call('double', [sw.ones([LENGTH])]));
      expect(result.data()[0]).toBe(2);
      if (!keepsNothing) expect(seen[0].read()[0]).toBe(2);
      return liveNow(sw);
    });
    expect(live).toEqual([BYTES, 2 * BYTES]);
  });

  it('stays for a composite plugin that caches a tensor, even inside a scope', () => {
    let table: Tensor | undefined;
    const shifted = defineComposite({
      name: 'shifted',
      inputs: ['input'],
      compose: ([input], _attrs, call) => input.add((table ??= call('ones', [], { shape: [LENGTH] }))),
    });
    const sw = createRuntime({ plugins: [shifted] });
    const sums = [0, 1].map((value) => sw.scope(() => sw.call('shifted', [value]).sum().item()));
    expect(sums).toEqual([LENGTH, 2 * LENGTH]);
  });
});

describe('sw.memory', () => {
  it('gives the live and peak bytes of each rank, and resets the peak', () => {
    const sw = createRuntime();
    const whole = sw.ones([LENGTH]);
    const sharded = sw.zeros([3 * LENGTH], {
      layout: sw
        .mesh({ a: 2 })
        .layout('a')
        .withCuts(0, [0, LENGTH, 3 * LENGTH]),
    });
    sharded.add(1).dispose();
    const [{ pooled, ...use }] = sw.memory({ resetPeak: true });
    expect(use).toEqual({
      device: 'cpu',
      live: 4 * BYTES,
      peak: 7 * BYTES,
      ranks: [
        { rank: null, live: BYTES, peak: BYTES },
        { rank: 0, live: BYTES, peak: 2 * BYTES },
        { rank: 1, live: 2 * BYTES, peak: 4 * BYTES },
      ],
    });
    expect(pooled).toBeGreaterThanOrEqual(3 * BYTES);
    whole.dispose();
    expect(sw.memory()).toMatchObject([{ live: 3 * BYTES, peak: 4 * BYTES }]);
    expect(sharded.numel()).toBe(3 * LENGTH);
  });

  it('does not count what can no longer be reached', () => {
    const sw = createRuntime();
    (() => void sw.ones([LENGTH]))();
    expect(sw.memory()).toMatchObject([{ live: 0, peak: BYTES }]);
  });
});
