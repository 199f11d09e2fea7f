// A job whose rank 1 goes wrong in the way that the argument names, while the others wait for it in a collective.
import { Worker } from 'node:worker_threads';
import { createRuntime, defineOp, elementwiseRule } from 'shardwise';

const sw = createRuntime();
const x = sw.arange(6, { layout: sw.mesh({ a: sw.processes }).layout('a') });
const odd = x.shards()[0].rank === 1;

const ends = [0, 1].map((a) => x.layout.mesh.slice({ a }).layout());
const handOver = () => sw.ones([2], { layout: ends[1] }).redistribute(ends[0]);

const fragile = defineOp({
  name: 'fragile',
  infer_layout: (inputs) => elementwiseRule(inputs),
  kernel([shard]) {
    if (odd) throw new Error('the kernel broke');
    return shard.clone();
  },
});

const SCENES = {
  throws() {
    if (odd) throw new Error('the script broke');
  },
  async rejects() {
    if (odd) Promise.reject(new Error('the promise broke'));
    await new Promise((resolve) => setImmediate(resolve));
  },
  'catches a kernel'() {
    sw.register(fragile);
    try {
      sw.call('fragile', [x]);
    } catch {
      console.log('caught');
    }
  },
  leaves: () => odd && process.exit(0),
  'leaves with a code': () => odd && process.exit(7),
  'leaves while the others compute'() {
    if (odd) process.exit(7);
    Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 100_000);
    console.log('finished');
  },
  'is killed': () => odd && process.kill(process.pid, 'SIGKILL'),
  'skips a collective': () => odd || x.sum().item(),
  'leaves a sub-mesh waiting': () => (odd ? process.exit(0) : handOver()),
  'waits for another mesh'() {
    // Ranks 1 and 2 are no partners in the sum of a header over all three, so only their notes can tell.
    const third = x.layout.mesh.slice({ a: 2 }).layout();
    if (odd) sw.ones([2], { layout: ends[1] }).redistribute(third);
  },
  'catches bad data on a sub-mesh'() {
    try {
      sw.oneHot(sw.tensor([9], { dtype: 'int64', layout: ends[1] }), { numClasses: 3 });
    } catch {
      console.log('caught');
    }
  },
  'sets an exit code'() {
    process.exitCode = 5;
  },
  async 'uses MPI where it cannot'() {
    const worker = new Worker(`import('shardwise').then(({ createRuntime }) => createRuntime())`, { eval: true });
    const error = await new Promise((resolve) => worker.on('error', resolve));
    sw.onLeader(() => console.log(error.message));
    process.on('exit', () => {
      try {
        x.data();
      } catch (late) {
        sw.onLeader(() => console.log(late.message));
      }
    });
  },
};

await SCENES[process.argv[2]]();
const values = x.data();
sw.onLeader(() => console.log(`finished with ${values}`));
