/** Whether memory stays flat in a training loop that never lets the event loop turn. */
import assert from 'node:assert/strict';
import { AdamW } from 'shardwise/train';
import { Gpt } from '../../examples/gpt/model.js';
import { figure } from '../workload.js';

const STEPS = 1000;
const WARM_STEPS = 250;
const CONFIG = { vocab: 64, layers: 2, width: 32, heads: 2, sequence: 32 };

export default {
  /** How far the peak resident size rises after the first quarter of the steps. */
  train_memory_growth: figure('growthBytes', (sw) => {
    const model = new Gpt(sw, CONFIG);
    const optimizer = new AdamW(model.parameters());
    const [ids, targets] = sw.randint(0, CONFIG.vocab, [2, 8, CONFIG.sequence]).unbind(0);
    const peak = (): number => process.resourceUsage().maxRSS * 1024;
    let [warm, latest] = [NaN, NaN];
    for (let step = 1; step <= STEPS; step++) {
      optimizer.zeroGrad();
      const loss = sw.crossEntropy(model.forward(ids).flatten(0, 1), targets.flatten());
      loss.backward();
      optimizer.step();
      latest = Number(loss.item());
      if (step === WARM_STEPS) warm = peak();
    }
    assert(latest < 0.5, `the model did not learn its batch: the loss is ${latest}`);
    return peak() - warm;
  }),
};
