import { setFlagsFromString } from 'node:v8';
import { runInNewContext } from 'node:vm';
import { describe, expect, test } from 'vitest';
import { createRuntime, defineOp, elementwiseRule, type Layout, type Tensor } from '../../src/index.js';

const sw = createRuntime({ seed: 0 });
const mesh = sw.mesh({ dp: 2, tp: 2 });
const leaf = (data: number[] | number[][], layout?: Layout) => sw.tensor(data, { layout, requiresGrad: true });
const kinds = (body: () => unknown) => sw.trace(body).collectives.map(({ kind, axes }) => `${kind} ${axes}`);
const code = (code: string, message: RegExp) =>
  expect.objectContaining({ code, message: expect.stringMatching(message) });

describe.each([
  ['standalone', undefined],
  ['sharded', mesh.layout('dp').withCuts(0, [0, 1, 3])],
])('%s', (_name, layout) => {
  test("gradients accumulate, in the leaf's layout, until they are cleared", () => {
    const x = leaf([1, 2, 3], layout);
    expect(x.grad).toBeNull();
    for (let i = 0; i < 2; i++) x.mul(x).sum().backward();
    expect(x.grad!.toArray()).toEqual([4, 8, 12]);
    expect(String(x.grad!.layout)).toBe(String(x.layout));
    x.grad = null;
    x.mul(3).backward(sw.tensor([1, 0, 2]));
    expect(x.grad!.toArray()).toEqual([3, 0, 6]);
  });

  test('two leaves never share a gradient, nor one with the caller', () => {
    const [a, b, seed] = [leaf([1, 2, 3], layout), leaf([1, 2, 3], layout), sw.tensor([1, 1, 1], { layout })];
    a.add(b).backward(seed);
    a.grad!.zero_();
    expect([b.grad!.toArray(), seed.toArray()]).toEqual([
      [1, 1, 1],
      [1, 1, 1],
    ]);
  });

  test('grad gives derivatives of any order, and of intermediates, without touching leaves', () => {
    const x = leaf([1, 2, 3], layout);
    const square = x.mul(x);
    const [first, inner] = sw.grad(square.mul(x).sum(), [x, square], { createGraph: true });
    const [second] = sw.grad(first.sum(), x, { createGraph: true });
    expect([first, inner, second, sw.grad(second.sum(), x)[0]].map((each) => each.toArray())).toEqual([
      [3, 12, 27],
      [1, 2, 3],
      [6, 12, 18],
      [6, 6, 6],
    ]);
    expect(x.grad).toBeNull();
  });

  test('noGrad and detach stop the flow', () => {
    const x = leaf([1, 2, 3], layout);
    x.mul(x.detach())
      .add(sw.noGrad(() => x.mul(100)))
      .sum()
      .backward();
    expect(x.grad!.toArray()).toEqual([1, 2, 3]);
    expect([
      x.isLeaf,
      x.mul(2).isLeaf,
      x.detach().requiresGrad,
      x.gt(0).requiresGrad,
      x.detach().sharesStorage(x),
    ]).toEqual([true, false, false, false, true]);
  });

  test('a write through one view reaches the gradient through a view taken earlier', () => {
    const [x, w] = [leaf([1, 2, 3], layout), leaf([10, 20])];
    const base = x.mul(1);
    const head = base.narrow(0, 0, 2);
    base.narrow(0, 1, 2).mul_(w);
    head.sum().backward();
    expect([x.grad!.toArray(), w.grad!.toArray()]).toEqual([
      [1, 10, 0],
      [2, 0],
    ]);
  });

  test('a buffer that needed no gradient gains one from what is copied into it', () => {
    const [buffer, w] = [sw.zeros([3], { layout }), leaf([5])];
    buffer.narrow(0, 1, 2).copy_(w);
    buffer
      .mul(sw.tensor([1, 2, 4]))
      .sum()
      .backward();
    expect(w.grad!.toArray()).toEqual([6]);
  });

  test('a saved value that was overwritten is an error, before any gradient changes', () => {
    const [x, y] = [leaf([1, 2, 3], layout), leaf([1, 2, 3], layout)];
    const power = x.exp();
    const loss = power.add(y).sum();
    sw.noGrad(() => power.narrow(0, 0, 1).zero_());
    expect(() => loss.backward()).toThrow(
      code('GRADIENT', /^backward: the gradient of exp needs its output.*written in place/),
    );
    expect(y.grad).toBeNull();
  });

  test('a leaf, or a view of one, is written only while the tape is off', () => {
    const x = leaf([1, 2, 3], layout);
    for (const write of [() => x.add_(1), () => x.narrow(0, 0, 1).zero_(), () => x.reshape_([3, 1])])
      expect(write).toThrow(code('GRADIENT', /leaf/));
    sw.noGrad(() => x.add_(1).reshape_([3, 1]));
    x.mul(x).sum().backward();
    expect(x.grad!.toArray()).toEqual([[4], [6], [8]]);
  });

  test('a view taken while the tape was off cannot be written while it is on', () => {
    const base = leaf([1, 2, 3], layout).mul(1);
    expect(() => sw.noGrad(() => base.narrow(0, 0, 1)).zero_()).toThrow(code('GRADIENT', /taken inside sw.noGrad/));
  });

  test('a graph is freed by its backward pass unless it is retained', () => {
    const x = leaf([1, 2, 3], layout);
    const loss = x.mul(x).sum();
    loss.backward({ retainGraph: true });
    loss.backward();
    expect(() => loss.backward()).toThrow(code('GRADIENT', /retainGraph/));
    expect(x.grad!.toArray()).toEqual([4, 8, 12]);
  });

  test('a saved tensor outlives its disposal', () => {
    const x = sw.ones([3, 20000], { layout, requiresGrad: true });
    const scale = sw.full([3, 20000], 2.5, { layout });
    const loss = x.mul(scale).sum();
    scale.dispose();
    sw.zeros([3, 20000], { layout });
    loss.backward();
    expect(x.grad!.min().item()).toBe(2.5);
  });

  test('behind a step function the gradient is zero', () => {
    const x = leaf([1, 2, 3], layout);
    x.mul(2).floor().sum().backward();
    expect(x.grad!.toArray()).toEqual([0, 0, 0]);
  });
});

test('gradients flow through redistribute and full, between meshes too', () => {
  const x = leaf([1, 2, 3], mesh.layout('dp'));
  const moved = x.redistribute(mesh.layout('tp'));
  const far = moved.redistribute(sw.mesh({ other: 3 }).layout('other'));
  const loss = far.full().mul(x.full()).sum();
  expect(sw.grad(loss, moved, { retainGraph: true })[0].toArray()).toEqual([1, 2, 3]);
  loss.backward();
  expect(x.grad!.toArray()).toEqual([2, 4, 6]);
});

test('the gradients of replicated weights wait as pending sums, and are reduced in one bucket when first read', () => {
  const weights = [leaf([1, 2], mesh.layout()), leaf([3, 4], mesh.layout()), leaf([5, 6])];
  const batch = sw.tensor(
    [
      [1, 1],
      [2, 2],
      [3, 3],
    ],
    { layout: mesh.layout('dp') },
  );
  const step = () =>
    weights
      .reduce((h, w) => h.mul(w), batch)
      .sum()
      .backward();
  expect(kinds(() => [step(), step()])).toEqual([]);
  expect(() => sw.onLeader(() => weights[0].grad)).toThrow(code('ON_LEADER', /gradients/));
  expect(kinds(() => weights.map(({ grad }) => grad))).toEqual(['allReduce dp']);
  step();
  expect(weights.map(({ grad }) => grad!.toArray())).toEqual([
    [270, 432],
    [90, 216],
    [54, 144],
  ]);
});

test('column-parallel layers that share an input cost one all-reduce backward, strict or not', () => {
  const strict = createRuntime({ seed: 0, strict: true });
  const tp = strict.mesh({ tp: 2 });
  const x = strict.randn([3, 4], { layout: tp.layout(), requiresGrad: true });
  const h = x.tanh();
  const [q, k] = [0, 1].map(() => strict.linear(h, strict.randn([4, 4], { layout: tp.layout('tp') })));
  const { collectives } = strict.trace(() => (q.mul(k).sum().backward(), x.grad));
  expect(collectives.map(({ kind }) => kind)).toEqual(['allReduce']);
});

test('a graph deeper than the stack has its gradient', () => {
  const x = leaf([1]);
  let y = x;
  for (let i = 0; i < 30000; i++) y = i % 2 ? y.add(1) : y.reshape([1]);
  y.backward();
  expect(x.grad!.item()).toBe(1);
});

describe('memory', () => {
  setFlagsFromString('--expose-gc');
  /** Whether it goes in a few collections. One may not do, since the optimiser holds objects while it works. */
  const isReleased = async (storage: WeakRef<object>, tries = 100) => {
    for (let i = 0; i < tries && storage.deref(); i++) {
      await new Promise((resolve) => setTimeout(resolve, 10 * Math.min(i, 5)));
      runInNewContext('gc')();
    }
    return storage.deref() === undefined;
  };
  const watch = (tensor: Tensor) => new WeakRef(tensor.locals[0].storage);

  test.each<[string, (h: Tensor) => Tensor]>([
    ['reshape', (h) => h.reshape([6])],
    ['reshape_', (h) => h.reshape_([6])],
    ['flatten', (h) => h.flatten()],
    ['squeeze', (h) => h.squeeze()],
    ['unsqueeze', (h) => h.unsqueeze(0)],
  ])("the gradient of %s does not keep its input's buffer", async (_name, view) => {
    const x = sw.ones([2, 1, 3], { requiresGrad: true });
    const { storage, result } = ((h) => ({ storage: watch(h), result: view(h).add(1) }))(x.add(1));
    expect(await isReleased(storage)).toBe(true);
    const [first] = sw.grad(result.mul(result).sum(), x, { createGraph: true });
    expect(sw.grad(first.sum(), x)[0].toArray()).toEqual([[[2, 2, 2]], [[2, 2, 2]]]);
  });

  test('what an op saved is kept until the backward pass, and no longer', async () => {
    const x = leaf([1, 2]);
    const { storage, loss } = ((h) => ({ storage: watch(h), loss: h.sin().sum() }))(x.add(1));
    expect(await isReleased(storage, 2)).toBe(false);
    loss.backward();
    expect([await isReleased(storage), loss.requiresGrad]).toEqual([true, true]);
  });
});

describe('refusals', () => {
  const plain = defineOp({
    name: 'plain',
    inputs: ['input'],
    infer_layout: (inputs) => elementwiseRule(inputs),
    kernel: ([x]) => x.clone(),
  });
  sw.register(plain);
  sw.register({ ...plain, name: 'misshapen', vjp: () => [sw.ones([5])] });
  const x = leaf([1, 2]);

  test.each<[() => unknown, string, RegExp]>([
    [() => x.mul(2).backward(), 'SHAPE', /not one element/],
    [() => x.mul(2).backward(sw.ones([3])), 'SHAPE', /Give it the shape \[2\]/],
    [() => sw.ones([]).backward(), 'GRADIENT', /does not require a gradient/],
    [() => x.sum().backward({ retain: true } as object), 'INVALID_ARGUMENT', /no option 'retain'/],
    [() => sw.tensor([1n], { requiresGrad: true }), 'DTYPE', /only floats/],
    [() => (x.mul(2).requiresGrad = false), 'GRADIENT', /detach/],
    [() => (x.grad = sw.ones([3])), 'SHAPE', /dtype and shape/],
    [() => sw.grad(x.sum(), leaf([1])), 'GRADIENT', /allowUnused/],
    [() => sw.grad(x.sum(), 3 as never), 'INVALID_ARGUMENT', /inputs\[0\] is 3/],
    [() => sw.call('plain', [x]).sum().backward(), 'GRADIENT', /plain has no gradient/],
    [() => sw.call('misshapen', [x]).sum().backward(), 'PLUGIN_CONTRACT', /vjp of misshapen returned float32\[5\]/],
    [() => sw.register({ ...plain, name: 'typo', saves: ['inptu'] }), 'PLUGIN_CONTRACT', /saves names 'inptu'/],
    [() => sw.onLeader(() => x.sum().backward()), 'ON_LEADER', /backward pass/],
  ])('%s', (body, expected, message) => {
    expect(body).toThrow(code(expected, message));
    expect(x.mul(2).requiresGrad).toBe(true);
  });
});
