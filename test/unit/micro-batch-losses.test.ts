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

const LINEAR: Record<string, Loss> = {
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
};

const OTHER: Record<string, [Loss, RegExp]> = {
  'a root': [(y) => errors(y).mean().sqrt(), /through sqrt/],
  'a maximum': [(y) => y.amax(), /amax of the rows/],
  'a ratio of outputs': [(y) => y.sum().div(y.abs().sum()), /through div/],
  'centred rows': [(y) => y.sub(y.mean(0)).square().mean(), /back to each row/],
  'pairs of rows': [(y) => y.flatten(1).matmul(y.flatten(1).t()).mean(), /mixes or selects rows, in matmul/],
  'a softmax over rows': [(y) => y.softmax(0).square().mean(), /in softmax/],
  'a mean of selected rows': [(y, t) => errors(y).maskedSelect(t.ne(2)).mean(), /in maskedSelect/],
  'a divisor from nowhere': [(y) => y.sum().div(sw.tensor(y.shape[0])), /did not compute from the target/],
};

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
  it.each(Object.entries(LINEAR))("with %s is the whole batch's", (_name, loss) => {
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

  it.each(Object.entries(OTHER))('with %s is refused, unless it has a count', (_name, [loss, message]) => {
    assertRefuses(() => accumulated(loss, { microBatches: 2 }), 'INVALID_ARGUMENT', message);
    expect(accumulated(loss, { microBatches: 2, count: () => 1 }).every(Number.isFinite)).toBe(true);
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

  it('that the model computes is taken if it is a mean, and refused if it is a sum', () => {
    const run = (reduce: (y: Tensor) => Tensor, microBatches: number) => {
      const model = new Sequential(sw, build(), reduce);
      return figures(model, new Trainer(model, { loss: (y) => y, microBatches }).accumulate(0, input, target));
    };
    const mean = (y: Tensor) => y.square().mean().mul(3);
    assertClose(run(mean, 4), run(mean, 1));
    assertRefuses(() => run((y) => y.sum().div(7), 2), 'INVALID_ARGUMENT', /gets a sum from the model/);
  });
});
