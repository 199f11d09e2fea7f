/** One training step of the example's GPT: standalone, and on 2 processes. */
import assert from 'node:assert/strict';
import type { Tensor } from 'shardwise';
import { AdamW, columnParallel, dataParallel, parallelize, rowParallel, type ParallelPlan } from 'shardwise/train';
import { DEFAULT_CONFIG, Gpt } from '../../examples/gpt/model.js';
import { timed, type Timed } from '../workload.js';

const BATCH = 8;

function step(plan?: ParallelPlan): Timed {
  return timed(
    (sw) => {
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
          assert(Math.abs(got - want) < 1e-4, `the loss is ${got}, but ${want} standalone`);
        },
      };
    },
    { sharded: plan !== undefined },
  );
}

export default {
  gpt_step: step(),
  gpt_step_dp: step({ '': dataParallel('p') }),
  gpt_step_tp: step({
    'blocks.*.{attention.q,attention.k,attention.v,up}': columnParallel('p'),
    'blocks.*.{attention.out,down}': rowParallel('p'),
  }),
};
