/** Jobs on emulated GPUs, whose number and whose faults only the emulator can set. */
import { readdirSync, symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, it } from 'vitest';
import { emulatorEnvironment } from '../emulator/index.js';
import { scratchFolder } from '../scratch.js';
import { describeMpi, loadSuites, mpirun } from '../st/mpi.js';

const emulator = await emulatorEnvironment();
const withGpus = (count: number) => ({ ...emulator, SHARDWISE_EMULATOR_GPUS: String(count) });
const suites = await loadSuites(['collectives', 'redistribution', 'sub-meshes', '../cuda/mpi-suite']);
const { root } = scratchFolder();

describeMpi('a job on GPUs', () => {
  describe.each([
    [2, 2, 'nccl', {}],
    [4, 4, 'nccl', {}],
    [2, 1, 'staged', {}],
    // Messages are cut as a shard of gigabytes would be, at a size that divides no element.
    [4, 2, 'staged', { WINDOW_BYTES: '101' }],
  ])('of %d processes on %d', (processes, gpus, INTERCONNECT, more) =>
    suites(processes, mpirun, { ...withGpus(gpus), DEVICE: 'cuda', INTERCONNECT, ...more }),
  );
});

describeMpi('NCCL that goes wrong on one rank', () => {
  const play = (processes: number, args: string[], env = {}) =>
    mpirun(processes, ['test/cuda/nccl-job.js', ...args], { env: { ...withGpus(processes), ...env } });
  const reportsIn = (stdout: string) => stdout.match(/^\{.*/gm)?.map((line) => JSON.parse(line));
  const staged = (reason: RegExp) => ({
    name: 'staged',
    reason: expect.stringMatching(reason),
    values: [1, 2, 3, 4, 5],
  });

  it.concurrent.each([
    ['fail', 2, /rank 1: system error: no network/],
    ['hang', 2, /did not end within 4 s/],
    ['stall', 2, /did not end within 4 s/],
    ['corrupt', 4, /rank 1: the bytes from rank 0 arrived changed/],
  ])('is left by all for staging, with one notice, if it should %s in the trial', async (mode, processes, reason) => {
    const { status, stdout, stderr } = await play(processes, [mode, 'the trial']);
    expect(status, stderr).toBe(0);
    expect(reportsIn(stdout)).toEqual(Array(processes).fill(staged(reason)));
    expect(stderr.match(/the trial of NCCL failed/g)).toHaveLength(1);
  });

  it.concurrent.each([
    ['fail', /NCCL failed on rank 1, so the job ends: remote error: the network has failed/],
    ['hang', /NCCL[^]*has not ended after 4 s/],
    ['stall', /NCCL failed on rank [01], so the job ends: it has not ended after 4 s/],
  ])('ends the job, and gives no values, if it should %s later', async (mode, reason) => {
    const { status, stdout, stderr } = await play(2, [mode, 'an exchange']);
    expect([status! > 0, stderr]).toEqual([true, expect.stringMatching(reason)]);
    expect(stdout).toContain('"name":"nccl"');
    expect(stdout).not.toContain('finished');
  });

  it('is not needed, and the runtime says how to get it', async () => {
    const folder = emulator.SHARDWISE_CUDA_PATH;
    for (const name of readdirSync(folder))
      if (!name.includes('nccl')) symlinkSync(join(folder, name), join(root, name));
    const { status, stdout, stderr } = await play(2, [], { SHARDWISE_CUDA_PATH: root });
    expect(status, stderr).toBe(0);
    expect(reportsIn(stdout)).toEqual(Array(2).fill(staged(/NCCL .* was not found.*Install/)));
  });
});
