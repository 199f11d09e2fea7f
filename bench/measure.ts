/** Measures the named workloads in this process, which may be one of an MPI job. Its last line is their JSON. */
import { createRuntime, type Runtime } from 'shardwise';
import { findWorkloads, type Trial } from './workload.js';

const BATCHES = 5;
const BATCH_SECONDS = 0.1;
const MOST_CALLS = 20000;

function slowest(sw: Runtime, seconds: number): number {
  const layout = sw.mesh({ process: sw.processes }).layout('process');
  return Math.max(...(sw.fromLocal(() => [seconds], { layout, dtype: 'float64' }).data() as Float64Array));
}

/**
 * The method of `torch_peer.py`: one call to warm up, two to size a batch, and then the best of several batches. Each
 * batch is sized by the one before, since the first calls run uncompiled and would make batches far too short.
 */
function secondsPerCall(sw: Runtime, trial: Trial<unknown>): number {
  const batch = (calls: number, checked: boolean): number => {
    const start = performance.now();
    for (let i = 1; i < calls; i++) trial.run();
    const result = trial.run();
    const seconds = slowest(sw, (performance.now() - start) / 1000);
    if (checked) trial.check(result);
    return seconds / calls;
  };
  trial.run();
  let [latest, best] = [batch(2, false), Infinity];
  for (let i = 1; i <= BATCHES; i++) {
    latest = batch(Math.max(1, Math.min(MOST_CALLS, Math.floor(BATCH_SECONDS / latest))), i === BATCHES);
    best = Math.min(best, latest);
  }
  return best;
}

const [threads, ...names] = process.argv.slice(2);
const workloads = await findWorkloads();
const sw = createRuntime({ threads: Number(threads), seed: 0 });
const figures: Record<string, number> = {};
for (const name of names) {
  const workload = workloads.get(name)!;
  try {
    figures[name] = 'unit' in workload ? await workload.measure(sw) : secondsPerCall(sw, await workload.prepare(sw));
  } catch (cause) {
    throw new Error(`The workload ${name} failed.`, { cause });
  }
}
sw.onLeader(() => console.log(`\n${JSON.stringify(figures)}`));
