import { expect, test } from 'vitest';
import { LAUNCHERS } from '../../src/device/cuda/launchers/index.js';
import { KERNELS } from '../../src/device/kernels.js';
import type { AnyOp } from '../../src/index.js';
import * as plugins from '../../src/plugins/index.js';
import { checkOp } from '../../src/testing/index.js';

const RUNS = Number(process.env.RUNS ?? 12);

test('CUDA has every kernel of the table, and no other', () => {
  expect(Object.keys(LAUNCHERS).sort()).toEqual(Object.keys(KERNELS).sort());
});

test.each(Object.values<AnyOp>(plugins).map(({ name }) => name))('%s and its gradients agree with the CPU', (name) => {
  const { coverage } = checkOp(name, { device: 'cuda', runs: RUNS, finiteDifferences: () => false });
  expect(coverage['compared with the cpu']).toBeGreaterThan(0);
});
