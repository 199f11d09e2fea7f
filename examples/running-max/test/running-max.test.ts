import assert from 'node:assert/strict';
import { test } from 'node:test';
import { createRuntime } from 'shardwise';
import { checkOp } from 'shardwise/testing';
import { runningMax } from '../src/running-max.js';

test('the manifest loads ops that work on uneven shards', () => {
  const sw = createRuntime();
  sw.loadPlugins(new URL('../shardwise.yaml', import.meta.url));
  const x = sw.tensor([1, 5, 2, -3, 7], { layout: sw.mesh({ dp: 3 }).layout('dp') });
  assert.deepEqual(sw.call('runningMax', [x]).toArray(), [1, 5, 5, 5, 7]);
  assert.deepEqual(sw.call('softShrink', [x], { lambda: 2 }).toArray(), [0, 3, 0, -1, 5]);
});

test('runningMax is right on every mesh, with one collective at most', () => {
  checkOp(runningMax, { budget: { collectives: 1 } });
});
