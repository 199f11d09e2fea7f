/** What only a job on GPUs has. `INTERCONNECT` names the way that its bytes must take. */
import assert from 'node:assert/strict';
import { mock } from 'node:test';
import { Member, type Program } from '../../src/collectives/member.js';
import { loadMpi } from '../../src/collectives/mpi-addon.js';
import { loadCuda } from '../../src/device/cuda/addon.js';
import { createRuntime, local, type LocalArray, type Runtime } from '../../src/index.js';
import { assertRefuses, count, type Suite } from '../suites/suite.js';

const { INTERCONNECT, WINDOW_BYTES } = process.env;
const rankOf = (sw: Runtime) => sw.lockstep.transport.process;
const spread = (sw: Runtime, length: number) =>
  sw.tensor(Int32Array.from(count(length)), { layout: sw.mesh({ a: sw.processes }).layout('a') });

function run<Result>(sw: Runtime, program: (member: Member) => Program<Result>): Result {
  const [mesh, rank] = [sw.mesh({ a: sw.processes }), rankOf(sw)];
  return sw.lockstep.run('test', 'compute', mesh, [rank], [program(new Member(mesh, rank, sw.home.device))])[0];
}

/** The calls of the addons that `body` makes, and that move data. */
function movesIn(body: () => unknown) {
  const [exchanges, downloads] = (['exchange', 'download'] as const).map((name) => mock.method(loadCuda(), name));
  const transfers = mock.method(loadMpi(), 'transfer');
  try {
    body();
    const downloaded = downloads.mock.calls.map((call) => (call.arguments[2] as Uint8Array).length);
    return { exchanges: exchanges.mock.callCount(), transfers: transfers.mock.callCount(), downloaded };
  } finally {
    mock.reset();
  }
}

export default {
  'the runtime names its interconnect, and a second one has the same'(sw) {
    const reason = expectedReason(sw);
    for (const each of [sw, createRuntime({ device: 'cuda' })])
      assert.deepEqual({ reason: undefined, ...each.interconnect }, { name: INTERCONNECT, reason });
  },

  'NCCL never waits for the GPU, and staging downloads a shard once, in bounded pieces'(sw) {
    const x = spread(sw, 300 * sw.processes);
    const { exchanges, transfers, downloaded } = movesIn(() => x.full());
    if (INTERCONNECT === 'nccl') assert.deepEqual([exchanges, transfers, downloaded], [1, 0, []]);
    else {
      assert.deepEqual([exchanges, transfers], [0, Math.ceil(1200 / Number(WINDOW_BYTES ?? 1200))]);
      assert.deepEqual([downloaded.length, downloaded.reduce((a, b) => a + b)], [transfers, 1200]);
    }
    assert.deepEqual([...x.full().data()], count(x.shape[0]));
  },

  'a message longer than the staging memory arrives whole'(sw) {
    if (WINDOW_BYTES) return;
    const length = 2 ** 25 / sw.processes / 4 + 1001;
    const values = Int32Array.from({ length }, (_, i) => i);
    const [first, second] = [0, 1].map((a) => sw.mesh({ a: sw.processes }).slice({ a }).layout());
    const moved = sw.tensor(values, { layout: first }).redistribute(second);
    if (rankOf(sw) === 1) assert.deepEqual(moved.shards()[0].local.data(), values);
  },

  'a number that stays on the host is sent, and received into'(sw) {
    const number = (value: number): LocalArray => local.scalar(sw.home.device, value, 'float64');
    const own = number(10 + rankOf(sw));
    assert(own.storage.buffer);
    const all = run(sw, (member) => member.allStack(own, ['a']));
    assert.deepEqual(
      [[...all.download()], Boolean(own.storage.buffer)],
      [count(sw.processes).map((r) => 10 + r), true],
    );
    run(sw, function* (member) {
      yield member.request({ kind: 'broadcast', root: 1, array: own }, ['a']);
    });
    assert.deepEqual([own.item(), own.clone().item()], [11, 11]);
  },

  'tensors on another device move too, also where that is the linked GPU of some ranks only'(sw) {
    for (const device of ['cpu', 'cuda:0', rankOf(sw) === 0 ? 'cpu' : 'cuda'] as const) {
      const x = spread(sw, 101).to({ device });
      assert.equal(movesIn(() => assert.deepEqual([...x.data()], count(101))).exchanges, 0);
    }
    assert.deepEqual([...spread(createRuntime(), 7).to({ device: 'cuda' }).data()], count(7));
  },

  'an exchange gives back the memory that it took'(sw) {
    const x = spread(sw, 12 * sw.processes)
      .reshape([sw.processes, 3, 4])
      .permute([2, 1, 0]);
    const live = () => sw.memory().find(({ device }) => device.startsWith('cuda'))!.live;
    const before = live();
    sw.scope(() => void x.full());
    assert.equal(live(), before);
  },

  'on the meta device nothing moves, and the trace has the bytes of a real run'(sw) {
    const meta = createRuntime({ device: 'meta' });
    const traced = (each: Runtime) => each.trace(() => spread(each, 101).full()).collectives;
    const real = traced(sw);
    const moves = movesIn(() => assert.deepEqual(traced(meta), real));
    assert.deepEqual(moves, { exchanges: 0, transfers: 0, downloaded: [] });
    assert.equal(meta.interconnect.name, 'none');
  },

  'ranks that have no data for the others all throw, and can go on'(sw) {
    const x = spread(sw, 9);
    const mixed = x.to({ device: rankOf(sw) === 1 ? 'meta' : 'cuda' });
    assertRefuses(() => mixed.full(), 'COLLECTIVE_MISMATCH', /only some ranks have data/);
    assert.deepEqual([...x.data()], count(9));
  },
} satisfies Suite;

function expectedReason(sw: Runtime): string | undefined {
  const gpus = Number(process.env.SHARDWISE_EMULATOR_GPUS);
  return gpus < sw.processes ? `ranks 0 and ${gpus} share a GPU` : undefined;
}
