/** Pipelines give the gradients of the standalone model. */
import assert from 'node:assert/strict';
import type { Mesh, Runtime, Tensor } from '../../src/index.js';
import {
  clipGradNorm,
  columnParallel,
  dataParallel,
  fullySharded,
  rowParallel,
  SGD,
  Trainer,
  vocabParallel,
  type TrainerOptions,
} from '../../src/train/index.js';
import { assertClose, batchOf, lossOf, Net, stagesOf } from '../pipeline-model.js';
import { meshesOf, type Suite } from './suite.js';

type Options = Partial<TrainerOptions>;

/** The losses and gradient norms of two steps, and then the weights. Dropout is on, and the head is tied to the table. */
function history(sw: Runtime, options: Options, mesh?: Mesh): number[] {
  const model = new Net(sw, 0.25);
  const trainer = new Trainer(model, { loss: lossOf, microBatches: [2, 1, 3, 1], ...options });
  const optimizer = new SGD(model.parameters(), { lr: 0.3 });
  const figures = [0, 1].flatMap((step) => {
    const [input, target] = batchOf(sw, step).map((x) => (mesh ? x.redistribute(mesh.layout(mesh.axes.at(-1))) : x));
    const loss = trainer.accumulate(step, input, target);
    const norm = clipGradNorm(model.parameters(), 0.5);
    optimizer.step();
    optimizer.zeroGrad();
    return [loss, norm];
  });
  return [...figures, ...model.parameters()].flatMap((x: Tensor) => [...x.data()] as number[]);
}

/** Axis `a` is the pipeline's. Embedded, two meshes stand for all. */
const meshesFor = (sw: Runtime) =>
  meshesOf(sw).filter(({ size }) => sw.transport === 'mpi' || size === 3 || size === 8);

export default {
  'each schedule gives the standalone bits'(sw) {
    const expected = history(sw, {});
    for (const mesh of meshesFor(sw).slice(0, 1)) {
      for (const [schedule, rounds] of [
        ['gpipe', 1],
        ['1f1b', 1],
        ['interleaved', 2],
      ] as const)
        assert.deepEqual(history(sw, { schedule, stages: stagesOf(mesh, rounds) }), expected, schedule);
    }
  },

  'a pipeline with data and tensor parallelism gives the standalone losses, norms and weights'(sw) {
    const expected = history(sw, {});
    for (const mesh of meshesFor(sw).filter(({ axes }) => axes.includes('c'))) {
      const tensor = {
        table: vocabParallel('c'),
        'layers.*.up': columnParallel('c'),
        'layers.*.down': rowParallel('c'),
        head: columnParallel('c'),
      };
      assertClose(history(sw, { stages: stagesOf(mesh, 1), plan: { '': dataParallel('b'), ...tensor } }), expected);
      const sharded = {
        stages: stagesOf(mesh, 2),
        plan: { '': fullySharded('b'), ...tensor },
        recompute: ['layers.*'],
      };
      assertClose(history(sw, sharded, mesh), expected);
    }
  },

  'a staged model can still be called, and differentiated'(sw) {
    for (const mesh of meshesFor(sw)) {
      const [plain, staged] = [new Net(sw, 0), new Net(sw, 0)];
      new Trainer(staged, { loss: lossOf, stages: stagesOf(mesh, 1) });
      const [expected, got] = [plain, staged].map((model) => {
        const [input, target] = batchOf(sw, 0);
        lossOf(model.forward(input), target).backward();
        return model.parameters().flatMap(({ grad }) => [...grad!.data()] as number[]);
      });
      assertClose(got, expected);
      assert.equal(staged.head.weight, staged.table.weight);
    }
  },
} satisfies Suite;
