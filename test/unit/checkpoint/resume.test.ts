import { join } from 'node:path';
import { describe, expect, it } from 'vitest';
import { createRuntime } from '../../../src/index.js';
import * as train from '../../../src/train/index.js';
import { scratchFolder } from '../../scratch.js';
import { count } from '../../suites/suite.js';

const scratch = scratchFolder();

/** A small run with dropout, a frozen bias, and epochs of three batches, the last of them short. */
function run(sizes: Record<string, number>, plan: train.ParallelPlan, seed: number) {
  const sw = createRuntime({ seed });
  const mesh = sw.mesh(sizes);
  const [first, last] = [new train.Linear(sw, 3, 7), new train.Linear(sw, 7, 1)];
  first.bias!.requiresGrad = false;
  const model = train.parallelize(new train.Sequential(sw, first, new train.Dropout(sw, 0.3), last), mesh, plan);
  const optimizer = new train.AdamW(model.namedParameters(), { lr: 0.05 });
  const sampler = new train.Sampler(sw, { size: 13, batchSize: 5, seed });
  const parts = { model, optimizer, sampler, generator: sw.defaultGenerator };
  const step = () => {
    const x = sampler
      .nextBatch()
      .load((rows) => rows.map((row) => [1, Math.sin(row), row / 13]), { layout: mesh.layout('dp') });
    const loss = model.forward(x).sub(x.sum(1, true)).square().mean();
    optimizer.zeroGrad();
    loss.backward();
    optimizer.step();
    return loss.item() as number;
  };
  return {
    steps: (howMany: number) => count(howMany).map(step),
    save: (folder: string, done: number) => train.saveCheckpoint(sw, folder, { ...parts, done }),
    load: (folder: string) => train.loadCheckpoint<{ done: number }>(sw, folder, parts).done,
  };
}

const onFour = (seed: number) => run({ dp: 4 }, { '': train.fullySharded('dp') }, seed);
const onThree = (seed: number) =>
  run({ dp: 1, tp: 3 }, { 0: train.columnParallel('tp'), 2: train.rowParallel('tp') }, seed);

describe.each([0, 4])('a run on {dp: 4} that is saved after %i steps', (done) => {
  const folder = join(scratch.root, String(done));
  const rest = onFour(1).steps(8).slice(done);
  const saved = onFour(1);
  saved.steps(done);
  saved.save(folder, done);

  it('goes on with the bits that it would have had', () => {
    expect(saved.steps(8 - done)).toEqual(rest);
  });

  it('resumes on the same mesh with the same bits', () => {
    const resumed = onFour(2);
    expect(resumed.steps(8 - resumed.load(folder))).toEqual(rest);
  });

  it('resumes on {dp: 1, tp: 3} along the same curve', () => {
    const resumed = onThree(2);
    expect(resumed.steps(8 - resumed.load(folder))).toEqual(rest.map((loss) => expect.closeTo(loss, 5)));
  });
});
