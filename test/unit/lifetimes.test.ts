/** Loops that must neither keep what they have dropped nor slow down as they go. */
import { setImmediate } from 'node:timers/promises';
import { describe, expect, it } from 'vitest';
import { collectGarbage } from '../../src/device/leases.js';
import { createRuntime, type Layout, type Tensor } from '../../src/index.js';
import { reachable } from '../../src/tape/backward.js';
import { count } from '../suites/suite.js';

const sw = createRuntime({ seed: 0 });
const mesh = sw.mesh({ a: 2 });

async function isCollected(reference: WeakRef<object>): Promise<boolean> {
  await setImmediate();
  collectGarbage('all');
  return reference.deref() === undefined;
}

describe.each([undefined, mesh.layout('a')])('a view of the last view, in %s,', (layout?: Layout) => {
  const ROUNDS: Record<string, (v: Tensor) => Tensor> = {
    'in a circle': (v) => v.T.unsqueeze(1).squeeze(1),
    'ever smaller': (v) => v.T.narrow(0, 1, v.shape[0] - 1).T.narrow(0, 1, v.shape[0] - 1),
  };

  it.each(Object.entries(ROUNDS))('%s, has the gradients of writes to the root', (_name, next) => {
    const [x, factors] = [sw.rand([40, 40], { layout, dtype: 'float64' }), sw.rand([30], { dtype: 'float64' }).add(1)];
    const ids = sw.arange(1600).view(40, 40);
    for (const leaf of [x, factors]) leaf.requiresGrad = true;
    const root = x.clone();
    let [view, chosen, expected] = [root, ids, x];
    for (const i of count(30)) {
      [view, chosen] = [next(view).mul_(factors.select(0, i)), next(chosen)];
      expected = sw.where(sw.isin(ids, chosen), expected.mul(factors.select(0, i)), expected);
    }
    const [got, wanted] = [
      root.square().sum().add(view.sum()),
      expected.square().add(expected.mul(sw.isin(ids, chosen))),
    ]
      .map((loss) => sw.grad(loss.sum(), [x, factors], { createGraph: true }))
      .map(([ofX, ofFactors]) => [ofX, ofFactors, ...sw.grad(ofFactors.sum(), x)]);
    got.forEach((grad, k) => expect(grad.sub(wanted[k]).div(wanted[k].add(1)).abs().max().item()).toBeLessThan(1e-12));
  });

  it('records as many nodes in each round', () => {
    let v = sw.ones([4], { layout, requiresGrad: true }).clone();
    const spansAfter = (rounds: number) => {
      for (let i = 0; i < rounds; i++) v = v.view(4).mul_(1);
      const nodes = reachable([sw.tape.edgeOf(v)!]).length;
      return nodes + sw.trace(() => v.sum().backward({ retainGraph: true })).spans.length;
    };
    const first = spansAfter(100);
    expect(spansAfter(100)).toBeLessThan(2.3 * first);
  });

  it('lets go of the views before it', async () => {
    let v = sw.ones([200], { layout });
    const histories = count(100).map(() => new WeakRef((v = v.slice(0, 1)).history!));
    expect([await isCollected(histories[50]), v.shape]).toEqual([true, [100]]);
  });
});

it('a tracked copy lets go of the copies before it', async () => {
  let v = sw.ones([3, 4], { layout: mesh.layout('a') });
  const memories = count(4).map(
    (i) => new WeakRef((v = v.view(v.shape, { layout: mesh.layout(i % 2 ? 'a' : null) })).memory),
  );
  expect([await isCollected(memories[1]), v.sum().item()]).toEqual([true, 12]);
});

it('a gradient that is never read is collected, and one that is read late is whole', async () => {
  const x = sw.ones([2, 2 ** 20], { layout: mesh.layout('a') });
  const pass = () => {
    const w = sw.ones([2 ** 20], { requiresGrad: true });
    x.mul(w).sum().backward();
    return w;
  };
  const late = pass();
  const leaves = count(8).map(() => new WeakRef(sw.tape.edgeOf(pass())!.node));
  expect([await isCollected(leaves[0]), late.grad!.min().item()]).toEqual([true, 2]);
});

it('a leaf that is frozen before the backward pass gets no gradient', () => {
  const [w, v] = count(2).map(() => sw.ones([1], { requiresGrad: true }));
  const loss = w.mul(v).sum();
  w.requiresGrad = false;
  loss.backward({ retainGraph: true });
  expect([w.grad, v.grad!.item()]).toEqual([null, 1]);
  w.requiresGrad = true;
  loss.backward();
  expect(w.grad!.item()).toBe(1);
});
