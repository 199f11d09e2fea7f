import type { Runtime } from 'shardwise';
import type { Trial } from './workload.js';

const BATCHES = 10;
const BATCH_SECONDS = 0.1;

/** The greatest of a number over the processes. */
export function greatest(sw: Runtime, value: number): number {
  const layout = sw.mesh({ process: sw.processes }).layout('process');
  return Math.max(...(sw.fromLocal(() => [value], { layout, dtype: 'float64' }).data() as Float64Array));
}

/**
 * The method of `torch_peer.py`: one call to warm up, two to size a batch, and then the best of several batches. Each
 * batch is sized by the one before, since the first calls run uncompiled and would make batches far too short.
 */
export function secondsPerCall(sw: Runtime, trial: Trial<unknown>, batches: number = BATCHES): number {
  const batch = (calls: number, checked: boolean): number => {
    const start = performance.now();
    for (let i = 1; i < calls; i++) trial.run();
    const result = trial.run();
    const seconds = greatest(sw, (performance.now() - start) / 1000);
    if (checked) trial.check(result);
    return seconds / calls;
  };
  trial.run();
  let [latest, best] = [batch(2, false), Infinity];
  for (let i = 1; i <= batches; i++) {
    latest = batch(Math.max(1, Math.floor(BATCH_SECONDS / latest)), i === batches);
    best = Math.min(best, latest);
  }
  return best;
}
