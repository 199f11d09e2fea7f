/** Processes that differ in what lies on a GPU, which cannot be read without waiting for it. */
import assert from 'node:assert/strict';
import { mock } from 'node:test';
import { loadCuda } from '../../src/device/cuda/addon.js';
import type { Runtime } from '../../src/index.js';
import { assertRefuses, type Suite } from '../suites/suite.js';

const meshOf = (sw: Runtime) => sw.mesh({ a: sw.processes });
const rankOf = (sw: Runtime) => sw.lockstep.transport.process;

export default {
  'a standalone tensor goes by what made it, and nothing is downloaded for that'(sw) {
    const x = sw.tensor([1, 2, 3, 4], { layout: meshOf(sw).layout('a') });
    const scaled = (value: number) => x.mul(sw.tensor([value]).mul(2));
    const downloads = mock.method(loadCuda(), 'download');
    const [same, odd] = [scaled(1), scaled(rankOf(sw))];
    sw.fromLocal(() => same.shards()[0].local, { layout: x.layout });
    assert.equal(downloads.mock.callCount(), 0);
    mock.reset();
    assertRefuses(() => odd.data(), 'PROCESSES_DIFFER', /In tensor, the data differs/);
    assert.deepEqual(same.toArray(), [2, 4, 6, 8]);
  },

  "a replica's shard passes for equal, and a rank's own does not"(sw) {
    const layout = meshOf(sw).layout();
    const replicate = (from: typeof layout) =>
      sw.fromLocal(() => sw.tensor([1, 2], { layout: from }).shards()[0].local.mul(2), { layout });
    assert.deepEqual(replicate(layout).toArray(), [2, 4]);
    assertRefuses(() => replicate(meshOf(sw).layout('a')), 'PROCESSES_DIFFER', /replicas/);
  },

  'a tensor from the host goes by its elements'(sw) {
    const x = sw.tensor([1, 2], { layout: meshOf(sw).layout('a') });
    const own = sw.tensor([rankOf(sw)]).to({ device: 'cpu' });
    assert.deepEqual(x.mul(own.mul(0).to({ device: 'cuda' })).toArray(), [0, 0]);
    assertRefuses(() => x.mul(own.to({ device: 'cuda' })).data(), 'PROCESSES_DIFFER');
  },

  'a list of indices goes by its elements'(sw) {
    const x = sw.tensor(
      [
        [1, 2],
        [3, 4],
      ],
      { layout: meshOf(sw).layout('a') },
    );
    assert.deepEqual(x.get(':', [1]).toArray(), [[2], [4]]);
    assertRefuses(() => x.get(':', [rankOf(sw)]).data(), 'PROCESSES_DIFFER', /In get, the data differs/);
  },
} satisfies Suite;
