/** Without `count`, micro-batches give the loss and gradients of the whole batch, or refuse. */
import { describe, expect, it } from 'vitest';
import { createRuntime, type Tensor } from '../../src/index.js';
import { dataParallel, Linear, Module, Sequential, Trainer, type TrainerOptions } from '../../src/train/index.js';
import { assertClose } from '../pipeline-model.js';
import { assertRefuses } from '../suites/suite.js';

const sw = createRuntime();
const grid = sw.mesh({ pp: 2, dp: 2 });
const input = sw.randn([6, 2, 3], { seed: 1 });
// The first two rows count nothing.
const target = sw.tensor([-100, -100, -100, -100, 0, 3, 1, -100, 2, 2, -100, 0], { shape: [6, 2], dtype: 'int64' });
const weight = sw.tensor([1, 5, 0.5, 2]);

type Loss = (y: Tensor, t: Tensor, model: Module) => Tensor;
const classes = (y: Tensor, t: Tensor, options = {}) => sw.crossEntropy(y.flatten(0, 1), t.flatten(), options);
const errors = (y: Tensor) => y.square().sum(-1);
const counted = (t: Tensor) => t.ge(0).to('float32');

const LOSSES: Record<string, Loss> = {
  'ignored targets': (y, t) => classes(y, t),
  'class weights': (y, t) => sw.crossEntropy(y.transpose(1, 2), t, weight, { labelSmoothing: 0.1 }),
  'weights made on the way': (y, t) =>
    sw.nllLoss(y.logSoftmax(-1).reshape(t.numel(), 4), t.reshape(t.numel()), sw.tensor([1, 5, 0.5, 2])),
  'a sum': (y, t) => classes(y, t, { reduction: 'sum' }),
  'a mean of all': (y, t) => classes(y, t, { reduction: 'none' }).mean(),
  'a mean of rows, then a sum': (y) => errors(y).mean(0).sum(),
  'a sum of rows, then a mean': (y) => errors(y).sum(0).mean(),
  'a mask': (y, t) => errors(y).mul(counted(t)).sum().div(counted(t).sum().clampMin(1)),
  'normalized weights': (y, t) => errors(y).mul(t.abs().div(t.abs().sum())).sum(),
  'a count that is read': (y, t) =>
    errors(y)
      .mul(counted(t))
      .sum()
      .div(Math.max(1, Number(counted(t).sum().item()))),
  'a sum over the rows in a number': (y) => errors(y).sum().div(y.shape[0]),
  'a sum over a constant': (y) => errors(y).sum().div(2),
  'a mean times the rows': (y) => errors(y).mean().mul(y.numel()),
  'a target that is edited': (y, t) => classes(y, t.clone().maskedFill_(t.eq(2), -100)),
  'terms of every kind': (y, t, model) =>
    classes(y, t)
      .add_(y.mseLoss(0).mul(0.5))
      .add(y.abs().sum().full())
      .add(model.parameters()[0].square().sum())
      .sub(errors(y).sum().detach()),
  'a mean over a fraction that is read': (y, t) =>
    errors(y)
      .mul(counted(t))
      .mean()
      .div(Math.max(0.1, Number(counted(t).mean().item()))),
  'a mean over the rows': (y) => errors(y).mean().div(y.shape[0]),
  'rows that were flattened and parted again': (y, t) => errors(y.flatten(0, 1)).view(t.shape).mul(counted(t)).mean(),
  'a root': (y) => errors(y).mean().sqrt(),
  'a maximum': (y) => y.amax(),
  'a ratio of outputs': (y) => y.sum().div(y.abs().sum()),
  'centred rows': (y) => y.sub(y.mean(0)).square().mean(),
  'pairs of rows': (y) => y.flatten(1).matmul(y.flatten(1).t()).mean(),
  'rolled rows': (y) => y.mul(y.roll(1, 0)).mean(),
  'flipped rows': (y) => y.mul(y.flip(0)).mean(),
  'the first row': (y) => y.select(0, 0).square().mean(),
  'a softmax over rows': (y) => y.softmax(0).square().mean(),
  'a mean of selected rows': (y, t) => errors(y).maskedSelect(t.ge(0)).mean(),
  'a divisor from nowhere': (y) => y.sum().div(sw.tensor(y.shape[0])),
  'a count of ones': (y) => y.sum().div(sw.ones([y.shape[0]]).sum()),
};

type Batch = { x: Tensor; t: Tensor };
type Head = (y: Tensor, t: Tensor, weight: Tensor) => Tensor;

/** Each is computed by the model, and left in a field. */
const HEADS: Record<string, Head> = {
  'ignored targets': (y, t) => classes(y, t),
  'a mean': (y) => y.square().mean().mul(3),
  'a sum': (y) => y.square().sum().mul(0.5),
  'a mask': (y, t) => errors(y).mul(counted(t)).sum().div(counted(t).sum()),
  'selected rows': (y, t) => errors(y).maskedSelect(t.ge(0)).mean(),
  'a product of means': (y) =>
    y
      .mean([0, 1])
      .mul(y.abs().mean([0, 1]))
      .sum(),
  'a total that starts from zero': (y, t) => sw.zeros([]).add_(classes(y, t)).add_(y.abs().mean()),
  'a penalty on a weight': (_y, _t, weight) => weight.square().sum(),
  'a weight with as many rows as a micro-batch': (_y, _t, weight) => weight.tanh(),
  'flattened rows': (y) => y.flatten(0, 1),
  'rows that were flattened behind the time': (y) =>
    y.transpose(0, 1).flatten(0, 1).view(2, -1, 4).square().mean().sqrt(),
  'rows that are routed': (y) => {
    const rows = y.flatten(0, 1);
    const chosen = rows.select(1, 0).gt(-0.3).nonzero().squeeze(1);
    return sw.zerosLike(rows).indexAdd(0, chosen, rows.indexSelect(0, chosen)).add(rows);
  },
};

class Headed extends Module {
  readonly first = new Linear((sw.manualSeed(0), sw), 3, 3);
  readonly second = new Linear(sw, 3, 4);
  side?: Tensor;

  constructor(private readonly head: Head) {
    super(sw);
  }

  forward({ x, t }: Batch): Tensor {
    const y = this.second.forward(this.first.forward(x));
    this.side = this.head(y, t, this.first.weight);
    return y;
  }
}

function headed(head: Head, options: Partial<TrainerOptions>) {
  const model = new Headed(head);
  const loss = (y: Tensor) => y.mean().add(model.side!.sum());
  return figures(model, new Trainer(model, { loss, ...options }).accumulate(0, { x: input, t: target }, target));
}

function build() {
  sw.manualSeed(0);
  return new Sequential(sw, new Linear(sw, 3, 3), new Linear(sw, 3, 4));
}

const figures = (model: Module, loss: Tensor) =>
  [loss, ...model.parameters().map(({ grad }) => grad!)].flatMap((x) => [...x.data()] as number[]);

function accumulated(loss: Loss, options: Partial<TrainerOptions>, [x, t] = [input, target]) {
  const model = build();
  const trainer = new Trainer(model, { loss: (y, given) => loss(y, given, model), ...options });
  return figures(model, trainer.accumulate(0, x, t));
}

describe('a loss', () => {
  it.each(Object.entries(LOSSES))("with %s is the whole batch's", (_name, loss) => {
    const model = build();
    const whole = loss(model.forward(input), target, model);
    whole.backward();
    const expected = figures(model, whole);
    for (const microBatches of [3, 6, [1, 3, 2]]) assertClose(accumulated(loss, { microBatches }), expected);

    const stages = [0, 1].map((id) => ({ id, mesh: grid.slice({ pp: id }), modules: [`${id}`] }));
    const sharded = [input, target].map((x) => x.redistribute(grid.layout('dp'))) as [Tensor, Tensor];
    const options = { microBatches: [1, 3, 2], stages, plan: { '': dataParallel('dp') } };
    assertClose(
      sw.scope(() => accumulated(loss, options, sharded)),
      expected,
    );
  });

  it('that needs all rows is refused if it reads one micro-batch from a closure, or writes its arguments', () => {
    let stash: Tensor;
    const model = new Sequential(sw, build(), (y) => (stash = y).tanh());
    const trainer = new Trainer(model, { loss: () => stash.norm(), microBatches: 2 });
    assertRefuses(() => trainer.accumulate(0, input, target), 'INVALID_ARGUMENT', /from a closure/);
    expect(model.parameters().map(({ grad }) => grad)).toEqual([null, null, null, null]);
    const writing: Loss = (y) => y.sub_(1).square().sum().div(y.shape[0]);
    assertRefuses(() => accumulated(writing, { microBatches: 2 }), 'INVALID_ARGUMENT', /written to its arguments/);
  });

  it('is called once for each micro-batch, and may take any measure of its rows', () => {
    const seen: number[] = [];
    const logging: Loss = (y, t) => {
      seen.push(Number(counted(t).sum().item()), Number(y.argmax(-1).amax().ge(0).item()));
      return classes(y, t).add(y.mseLoss(0).mul(0.5));
    };
    accumulated(logging, { microBatches: 3 });
    expect(seen).toEqual([0, 1, 3, 1, 3, 1]);
  });

  it.each(Object.entries(HEADS))("with %s from the model is the whole batch's", (_name, head) => {
    const expected = headed(head, {});
    for (const microBatches of [2, 6, [2, 3, 1]]) assertClose(headed(head, { microBatches }), expected);
    assertClose(
      sw.scope(() => headed(head, { microBatches: 3, recompute: [''] })),
      expected,
    );
  });

  it('that the model sums and divides by a number is refused, unless it has a count', () => {
    const head: Head = (y) => y.sum().div(y.shape[0]);
    for (const microBatches of [2, 6])
      assertRefuses(() => headed(head, { microBatches }), 'INVALID_ARGUMENT', /gets a sum from the model/);
    assertClose(headed(head, { microBatches: [1, 5], count: (t) => t.shape[0] }), headed(head, {}));
  });
});
