/** Every plan trains as the standalone model does, with the textbook's collectives. */
import assert from 'node:assert/strict';
import { createRuntime, type DType, type Mesh, type Runtime, type Tensor } from '../../src/index.js';
import {
  AdamW,
  columnParallel,
  dataParallel,
  fullySharded,
  Linear,
  localMap,
  PackedLinear,
  parallelize,
  rowParallel,
  Sequential,
  SGD,
  spectralNorm,
  Transition,
  type Module,
  type ParallelPlan,
} from '../../src/train/index.js';
import { assertClose, valuesOf } from '../models/close.js';
import { sequencePlan, tensorPlan, Transformer, VOCAB, vocabPlan } from '../models/transformer.js';
import { assertRefuses, trafficOf, type Suite } from './suite.js';

type Placement = [mesh: Mesh, plan: ParallelPlan];

const [BATCH, LENGTH] = [5, 7];
const square = (sw: Runtime) => sw.mesh({ dp: 2, tp: 2 });

function build<Model extends Module>(sw: Runtime, make: () => Model, placement?: Placement): Model {
  sw.manualSeed(3);
  return placement ? parallelize(make(), ...placement) : make();
}

const stateOf = (model: Module) =>
  Object.entries(model.stateDict()).map(([name, tensor]) => ({ name, shape: tensor.shape, values: valuesOf(tensor) }));

function lossOf(sw: Runtime, model: Transformer): Tensor {
  const [ids, targets] = sw.randint(0, VOCAB, [2, BATCH, LENGTH], { seed: 1 }).unbind(0);
  return sw.crossEntropy(model.forward(ids).flatten(0, 1), targets.flatten());
}

/** Unlike Adam, SGD shows a gradient that is off by a factor. */
function train(
  sw: Runtime,
  placement?: Placement,
  steps = 2,
  dtype: DType = 'float64',
  Method: typeof SGD | typeof AdamW = SGD,
) {
  const model = build(sw, () => new Transformer(sw, dtype), placement);
  const optimizer = new Method(model.parameters(), { lr: 0.02 });
  const losses = Array.from({ length: steps }, () => {
    optimizer.zeroGrad();
    const loss = lossOf(sw, model);
    loss.backward();
    optimizer.step();
    return loss.item() as number;
  });
  return { losses, state: stateOf(model) };
}

let standaloneRun: ReturnType<typeof train> | undefined;
const standalone = (sw: Runtime) => (standaloneRun ??= train(sw));

function assertSameState(actual: ReturnType<typeof stateOf>, expected: ReturnType<typeof stateOf>) {
  const headings = (state: typeof actual) => state.map(({ name, shape }) => [name, shape]);
  assert.deepEqual(headings(actual), headings(expected));
  actual.forEach(({ name, values }, i) => assertClose(values, expected[i].values, 1e-11, name));
}

/** How many collectives of each kind, votes aside. */
function tally(sw: Runtime, body: () => unknown) {
  const counts: Record<string, number> = {};
  for (const kind of trafficOf(sw, body)) if (!kind.startsWith('vote')) counts[kind] = (counts[kind] ?? 0) + 1;
  return counts;
}

function trafficOfStep(sw: Runtime, model: Module & { forward(x: Tensor): Tensor }, input: Tensor) {
  let output!: Tensor;
  const forward = tally(sw, () => (output = model.forward(input)));
  const backward = tally(sw, () => output.backward(sw.onesLike(output)));
  return [forward, backward, tally(sw, () => model.parameters().map(({ grad }) => grad))];
}

// 12 matrices, with the tied one once for each use; 5 scales of norms; 13 biases.
const [MATRICES, SCALES, BIASES] = [12, 5, 13];
const PARAMETERS = MATRICES + SCALES + BIASES;
// The gradients read neither a bias nor the embedding's table.
const READ_AGAIN = MATRICES - 1 + SCALES;

/** With the collectives of the forward pass, the backward pass, and the first read of a gradient. */
const PLANS: Record<string, [ParallelPlan, Record<string, number>[]]> = {
  data: [{ '': dataParallel(['dp', 'tp']) }, [{}, {}, { 'allReduce dp tp': 1 }]],
  tensor: [tensorPlan('tp'), [{ 'allReduce tp': 4 }, { 'allReduce tp': 4 }, {}]],
  vocabulary: [vocabPlan('tp'), [{ 'allReduce tp': 5 }, { 'allReduce tp': 5 }, {}]],
  sequence: [
    sequencePlan('tp'),
    [{ 'reduceScatter tp': 5, 'allGather tp': 5 }, { 'reduceScatter tp': 5, 'allGather tp': 5 }, { 'allReduce tp': 1 }],
  ],
  'data and tensor': [
    { '': dataParallel('dp'), ...tensorPlan('tp') },
    [{ 'allReduce tp': 4 }, { 'allReduce tp': 4 }, { 'allReduce dp': 1 }],
  ],
  'fully sharded': [
    { '': fullySharded('dp') },
    [{ 'allGather dp': PARAMETERS }, { 'allGather dp': READ_AGAIN, 'reduceScatter dp': PARAMETERS }, {}],
  ],
  'hybrid sharded': [
    { '': [dataParallel('dp'), fullySharded('tp')] },
    [
      { 'allGather tp': PARAMETERS },
      { 'allGather tp': READ_AGAIN, 'reduceScatter tp': PARAMETERS },
      { 'allReduce dp': 1 },
    ],
  ],
  'fully sharded and sequence': [
    { '': fullySharded('dp'), ...sequencePlan('tp') },
    [
      { 'allGather dp': PARAMETERS, 'reduceScatter tp': 5, 'allGather tp': 5 },
      { 'allGather dp': READ_AGAIN, 'reduceScatter dp': PARAMETERS, 'reduceScatter tp': 5, 'allGather tp': 5 },
      { 'allReduce tp': 1 },
    ],
  ],
};

const planTests = Object.entries(PLANS).map(([name, [plan, traffic]]) => [
  `the ${name} plan has the standalone losses and weights, and only its own collectives`,
  (sw: Runtime) => {
    const [actual, expected] = [train(sw, [square(sw), plan]), standalone(sw)];
    assertClose(actual.losses, expected.losses, 1e-12);
    assertSameState(actual.state, expected.state);
    const model = parallelize(new Transformer(sw), square(sw), plan);
    assert.deepEqual(trafficOfStep(sw, model, sw.randint(0, VOCAB, [BATCH, LENGTH])), traffic);
  },
]);

/** The output and the gradients of the input and of every parameter that has one. */
function resultsOf(sw: Runtime, model: Module & { forward(x: Tensor): Tensor }, shape: number[]) {
  const input = sw.randn(shape, { dtype: 'float64', seed: 2, requiresGrad: true });
  const output = model.forward(input);
  output.sin().sum().backward();
  return [output, input.grad!, ...model.parameters().flatMap(({ grad }) => grad ?? [])].flatMap(valuesOf);
}

const F64 = { dtype: 'float64' } as const;
const mlp = (sw: Runtime) => new Sequential(sw, new Linear(sw, 4, 6, F64), (x) => x.tanh(), new Linear(sw, 6, 4, F64));

export default {
  'in exact mode every plan gives the standalone bits'() {
    const sw = createRuntime({ exact: true });
    const expected = train(sw, undefined, 2, 'float32');
    for (const [name, [plan]] of Object.entries(PLANS))
      assert.deepEqual(train(sw, [square(sw), plan], 2, 'float32'), expected, name);
  },

  ...Object.fromEntries(planTests),

  'a transformer has the same losses for 20 steps standalone and on {dp: 2, tp: 2}'(sw) {
    const { losses } = train(sw, undefined, 20, 'float32', AdamW);
    const sharded = train(sw, [square(sw), { '': dataParallel('dp'), ...vocabPlan('tp') }], 20, 'float32', AdamW);
    assertClose(sharded.losses, losses, 1e-5);
    assert(losses[19] < losses[0] / 2, `the loss went from ${losses[0]} to ${losses[19]}`);
  },

  'heads that the ranks do not divide still give the standalone weights'(sw) {
    assertSameState(train(sw, [sw.mesh({ tp: 4 }), sequencePlan('tp')]).state, standalone(sw).state);
  },

  'a state opens under any other plan'(sw) {
    const source = build(sw, () => new Transformer(sw), [square(sw), PLANS['fully sharded and sequence'][0]]);
    const target = parallelize(new Transformer(sw), sw.mesh({ tp: 4 }), tensorPlan('tp'));
    target.loadStateDict(source.stateDict());
    assert.deepEqual(stateOf(target), stateOf(build(sw, () => new Transformer(sw))));
  },

  'the parts of a packed weight come out sharded, with no collective'(sw) {
    const packed = parallelize(new PackedLinear(sw, 3, 8, 3), sw.mesh({ tp: 4 }), { '': columnParallel('tp') });
    const { result, collectives } = sw.trace(() => packed.forward(sw.ones([2, 3])));
    assert.deepEqual(collectives, []);
    for (const part of result) for (const { shape } of part.shards()) assert.deepEqual(shape, [2, 2]);
  },

  'frozen and unused parameters get no gradient, and the rest share one bucket'(sw) {
    const make = () => {
      const model = Object.assign(mlp(sw), { unused: new Linear(sw, 2, 2) });
      (model[2] as Linear).weight.requiresGrad = false;
      return model;
    };
    for (const style of [dataParallel('dp'), fullySharded('dp')]) {
      const model = build(sw, make, [square(sw), { '': style }]);
      assertClose(resultsOf(sw, model, [5, 4]), resultsOf(sw, build(sw, make), [5, 4]), 1e-13);
      const lacking = model.namedParameters().flatMap(([name, { grad }]) => (grad ? [] : name));
      assert.deepEqual(lacking, ['2.weight', 'unused.weight', 'unused.bias']);
    }
    const model = build(sw, make, [square(sw), { '': dataParallel('dp') }]);
    assert.deepEqual(trafficOfStep(sw, model, sw.ones([4, 4], F64)), [{}, {}, { 'allReduce dp': 1 }]);
  },

  'a row parallel Transition makes one all-reduce'(sw) {
    const make = () => new Transition(sw, 4, 7, F64);
    const model = build(sw, make, [square(sw), { '': [dataParallel('dp'), rowParallel('tp')] }]);
    assertClose(resultsOf(sw, model, [3, 2, 4]), resultsOf(sw, build(sw, make), [3, 2, 4]), 1e-12);
    assert.deepEqual(
      tally(sw, () => model.forward(sw.ones([3, 2, 4], F64))),
      { 'allReduce tp': 1 },
    );
  },

  'spectral norm has the standalone gradients and vectors under any style'(sw) {
    const make = () => spectralNorm(new Linear(sw, 6, 5, F64), { nPowerIterations: 2 });
    for (const styles of [columnParallel('tp', { gatherOutput: true }), [fullySharded('dp'), rowParallel('tp')]]) {
      const [model, alone] = [build(sw, make, [square(sw), { '': styles }]), build(sw, make)];
      assertClose(resultsOf(sw, model, [3, 6]), resultsOf(sw, alone, [3, 6]), 1e-12);
      assertSameState(stateOf(model), stateOf(alone));
    }
  },

  'a sub-module runs on a sub-mesh'(sw) {
    const stage = sw.mesh({ pp: 2, tp: 2 }).slice({ pp: 1 });
    for (const plan of [
      { 0: columnParallel('tp'), 2: rowParallel('tp') },
      { '': fullySharded('tp') },
    ] as ParallelPlan[]) {
      const make = () => new Sequential(sw, mlp(sw));
      const [model, alone] = [build(sw, make), build(sw, make)];
      parallelize(model[0] as Module, stage, plan);
      assert(model.parameters().every(({ layout }) => String(layout.mesh) === String(stage)));
      assertClose(resultsOf(sw, model, [5, 4]), resultsOf(sw, alone, [5, 4]), 1e-13);
    }
  },

  'localMap joins uneven outputs, and sums the gradient of a replicated input once'(sw) {
    const mesh = square(sw);
    const run = (compute: (x: Tensor, w: Tensor, scale: Tensor) => Tensor[]) => {
      const inputs = [[5, 3], [3, 2], []].map((shape, seed) => sw.randn(shape, { ...F64, seed, requiresGrad: true }));
      const outputs = compute(inputs[0], inputs[1], inputs[2]);
      outputs
        .map((output) => output.sin().sum())
        .reduce((a, b) => a.add(b))
        .backward();
      return [...outputs, ...inputs.map(({ grad }) => grad!)].flatMap(valuesOf);
    };
    // The first shard keeps none of its 2 rows and never reads `w`. The second keeps 2 of its 3.
    const local = run((...inputs) =>
      localMap(
        ([rows, w, scale], rank) => [
          rank < 2 ? sw.zeros([0, 2], F64) : rows.narrow(0, 1, 2).matmul(w),
          rows.sum(0).mul(scale),
          scale.exp(),
        ],
        inputs,
        {
          inLayouts: [mesh.layout('dp'), null, null],
          outLayouts: [mesh.layout('dp'), mesh.layout().withPartial('sum', 'dp'), mesh.layout()],
        },
      ),
    );
    assertClose(
      local,
      run((x, w, scale) => [x.narrow(0, 3, 2).matmul(w), x.sum(0).mul(scale), scale.exp()]),
      1e-13,
    );
  },

  'every rank refuses what one does wrong in localMap'(sw) {
    const outLayouts = sw.mesh({ ep: 4 }).layout('ep');
    const [x, outside] = [sw.ones([4], { layout: outLayouts }), sw.ones([1], { requiresGrad: true })];
    const onLast = (body: (own: Tensor) => Tensor) => () =>
      localMap(([own], rank) => (rank === 3 ? body(own) : own), [x], { outLayouts });
    assertRefuses(
      onLast((own) => own.mul(outside)),
      'GRADIENT',
      /on rank 3, .* Pass it in inputs/,
    );
    assertRefuses(
      onLast((own) => own.dropout()),
      'INVALID_ARGUMENT',
      /default stream/,
    );
    assertRefuses(
      onLast(() => 1 as never),
      'INVALID_ARGUMENT',
      /returned \[1\]/,
    );
    assertRefuses(
      onLast((own) => own.reshape(1, 1)),
      'SHAPE',
    );
  },
} satisfies Suite;
