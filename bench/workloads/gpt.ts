/** One training step of the example's GPT: standalone, and on 2 processes. */
import assert from 'node:assert/strict';
import { createRuntime, type Tensor } from 'shardwise';
import { AdamW, columnParallel, dataParallel, parallelize, rowParallel, type ParallelPlan } from 'shardwise/train';
import { DEFAULT_CONFIG, Gpt } from '../../examples/gpt/model.js';
import { timed, type Timed } from '../workload.js';

const BATCH = 8;
/** A batch is one step. More of them let both sides finish warming up. */
const BATCHES = 60;
const DATA_PARALLEL = { '': dataParallel('p') };
const TENSOR_PARALLEL = {
  'blocks.*.{attention.q,attention.k,attention.v,up}': columnParallel('p'),
  'blocks.*.{attention.out,down}': rowParallel('p'),
};

function step(plan?: ParallelPlan, exact: boolean = false): Timed {
  return timed(
    (given) => {
      const sw = exact ? createRuntime({ exact, threads: 1, seed: 0 }) : given;
      const [ids, targets] = sw.randint(0, DEFAULT_CONFIG.vocab, [2, BATCH, DEFAULT_CONFIG.sequence]).unbind(0);
      const lossOf = (gpt: Gpt): Tensor => sw.crossEntropy(gpt.forward(ids).flatten(0, 1), targets.flatten());
      const model = plan ? parallelize(new Gpt(sw), sw.mesh({ p: 2 }), plan) : new Gpt(sw);
      const optimizer = new AdamW(model.parameters(), { lr: 1e-3 });
      const first = Number(lossOf(model).item());
      return {
        run(): Tensor {
          optimizer.zeroGrad();
          const loss = lossOf(model);
          loss.backward();
          optimizer.step();
          return loss;
        },
        check(loss): void {
          assert(Number(loss.item()) < first - 0.1, `the loss went from ${first} to ${loss.item()}`);
          const standalone = new Gpt(sw);
          standalone.loadStateDict(model.stateDict());
          const [got, want] = [model, standalone].map((gpt) => Number(lossOf(gpt).item()));
          assert(Math.abs(got - want) <= (exact ? 0 : 1e-4), `the loss is ${got}, but ${want} standalone`);
        },
      };
    },
    { sharded: plan !== undefined, peer: !exact, batches: BATCHES },
  );
}

export default {
  gpt_step: step(),
  gpt_step_dp: step(DATA_PARALLEL),
  gpt_step_dp_exact: step(DATA_PARALLEL, true),
  gpt_step_tp: step(TENSOR_PARALLEL),
  gpt_step_tp_exact: step(TENSOR_PARALLEL, true),
};
