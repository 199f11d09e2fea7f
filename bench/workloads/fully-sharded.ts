/** How far a process's peak resident memory rises while it builds and trains a model whose activations are negligible. */
import assert from 'node:assert/strict';
import { AdamW, fullySharded, Linear, parallelize, Sequential } from 'shardwise/train';
import { greatest } from '../timing.js';
import { figure, type Figure } from '../workload.js';

const [LAYERS, WIDTH, BATCH, STEPS] = [48, 1024, 4, 4];

function peak(sharded: boolean): Figure {
  return figure(
    'peakBytes',
    (sw) => {
      const before = process.memoryUsage.rss();
      const model = new Sequential(sw, ...Array.from({ length: LAYERS }, () => new Linear(sw, WIDTH, WIDTH)));
      if (sharded) parallelize(model, sw.mesh({ p: 2 }), { '': fullySharded('p') });
      const optimizer = new AdamW(model.parameters(), { lr: 1e-4 });
      const input = sw.randn([BATCH, WIDTH]);
      const losses = Array.from({ length: STEPS }, () => {
        optimizer.zeroGrad();
        const loss = model.forward(input).square().mean();
        loss.backward();
        optimizer.step();
        return Number(loss.item());
      });
      assert(losses[STEPS - 1] < losses[0], `the losses are ${losses.join(', ')}`);
      return greatest(sw, process.resourceUsage().maxRSS * 1024 - before);
    },
    { sharded },
  );
}

export default { train_peak: peak(false), train_peak_fully_sharded: peak(true) };
