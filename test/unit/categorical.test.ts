import { describe, expect, it } from 'vitest';
import { Categorical, createRuntime, type Tensor } from '../../src/index.js';
import { assertRefuses } from '../suites/suite.js';

const sw = createRuntime({ seed: 0 });
const mesh = sw.mesh({ a: 2, b: 3 });
const near = (x: Tensor, expected: number[]) =>
  expect([...x.data()]).toEqual(expected.map((value) => expect.closeTo(value, 4)));

describe.each([
  ['standalone', undefined],
  ['with its categories sharded', mesh.layout(['b', 'a'])],
])("Categorical has PyTorch's values %s", (_name, layout) => {
  it('from probs', () => {
    const d = new Categorical({ probs: sw.tensor([0, 1, 3], { layout }) });
    near(d.probs, [0, 0.25, 0.75]);
    near(d.logits, [-15.942385, -1.386294, -0.287682]);
    near(d.entropy(), [0.562335]);
    near(d.logProb(sw.tensor([2n, 1n])), [-0.287682, -1.386294]);
  });

  it('from logits, of which one is -Infinity', () => {
    const d = new Categorical({ logits: sw.tensor([-Infinity, 1, 3], { layout }) });
    near(d.probs, [0, 0.119203, 0.880797]);
    near(d.entropy(), [0.365334]);
    const logProb = d.logProb(sw.tensor([[0], [1]]));
    expect(logProb.shape).toEqual([2, 1]);
    near(logProb, [-Infinity, -2.126928]);
  });

  it('for the gradients of logProb and entropy', () => {
    const logits = sw.tensor([-Infinity, 1, 3], { layout, requiresGrad: true });
    const d = new Categorical({ logits });
    near(sw.grad([d.logProb(sw.tensor(1n))], [logits])[0], [0, 0.880797, -0.880797]);
    near(sw.grad([d.entropy()], [logits])[0], [0, 0.209987, -0.209987]);
  });
});

describe('a batch', () => {
  // Each row is certain of its own category.
  const certain = sw.oneHot(sw.arange(6).reshape(2, 3), 6).to('float32');
  const d = new Categorical({ probs: certain.redistribute(mesh.layout('a', null, 'b')) });

  it('comes after the dims of the sample', () => {
    const rows = [
      [0n, 1n, 2n],
      [3n, 4n, 5n],
    ];
    expect(d.sample().toArray()).toEqual(rows);
    expect(d.sample([1, 2]).toArray()).toEqual([[rows, rows]]);
    expect(d.sample([0, 4]).shape).toEqual([0, 4, 2, 3]);
  });

  it('broadcasts with the value', () => {
    near(d.logProb(sw.tensor(4n)).exp(), [0, 0, 0, 0, 1, 0]);
    expect(d.logProb(d.sample([5])).shape).toEqual([5, 2, 3]);
  });

  it('may be empty', () => {
    expect(new Categorical({ logits: sw.zeros(0, 3) }).sample([2]).shape).toEqual([2, 0]);
  });
});

describe('Categorical refuses', () => {
  const x = sw.ones(3);
  const d = new Categorical({ probs: x });
  it.each([
    [() => new Categorical({} as never), 'INVALID_ARGUMENT', /^Categorical: .*neither/],
    [() => new Categorical({ probs: x, logits: x } as never), 'INVALID_ARGUMENT', /both/],
    [() => new Categorical({ probs: [1] as never }), 'INVALID_ARGUMENT', /Pass a tensor/],
    [() => new Categorical({ probs: sw.tensor([1n]) }), 'DTYPE', /probs is int64/],
    [() => new Categorical({ logits: sw.tensor(1) }), 'SHAPE', /last dim/],
    [() => new Categorical({ probs: sw.tensor([1, -1]) }), 'INVALID_ARGUMENT', /the value -1/],
    [() => new Categorical({ probs: sw.tensor([[1], [0]]) }), 'INVALID_ARGUMENT', /all 0/],
    [() => new Categorical({ logits: sw.tensor([1, NaN]) }), 'INVALID_ARGUMENT', /the value NaN/],
    [() => new Categorical({ logits: sw.tensor([1, Infinity]) }), 'INVALID_ARGUMENT', /the value Infinity/],
    [() => new Categorical({ logits: sw.tensor([[1], [-Infinity]]) }), 'INVALID_ARGUMENT', /all -Infinity/],
    [() => d.sample([-1]), 'SHAPE', /^sample: shape is/],
    [() => d.logProb(sw.tensor(3n)), 'OUT_OF_RANGE', /^logProb: /],
    [() => d.logProb(sw.tensor(-1n)), 'OUT_OF_RANGE', /^logProb: /],
    [() => d.logProb(sw.tensor(0.5)), 'INVALID_ARGUMENT', /not whole/],
  ] as const)('%s', (body, code, message) => assertRefuses(body, code, message));
});
