import { spawnSync } from 'node:child_process';
import { readFileSync } from 'node:fs';
import { describe, expect, it } from 'vitest';
import { succeeds } from '../program.js';
import { describeMpi, mpirun } from './mpi.js';

/** Binds its rank to the CPUs that an argument lists, and takes each for 12 on a host that has many more. */
const JOB = `
  import { execFileSync } from 'node:child_process';
  import { syncBuiltinESMExports } from 'node:module';
  import os from 'node:os';
  const rank = Number(process.env.OMPI_COMM_WORLD_RANK ?? process.env.PMI_RANK);
  const cpus = process.argv[1 + rank];
  execFileSync('taskset', ['-cp', cpus, String(process.pid)]);
  Object.assign(os, { availableParallelism: () => 12 * cpus.split(',').length, cpus: () => Array(960) });
  syncBuiltinESMExports();
  const { createRuntime } = await import('shardwise');
  console.log(rank, String(createRuntime().lockstep.transport.cores));`;

function allowedCpus(): number[] {
  if (spawnSync('taskset', ['--version']).status !== 0) return [];
  const [, mask] = /^Cpus_allowed:\s*(.*)/m.exec(readFileSync('/proc/self/status', 'utf8'))!;
  const bits = [...BigInt(`0x${mask.replaceAll(',', '')}`).toString(2)].reverse();
  return bits.flatMap((bit, cpu) => (bit === '1' ? [cpu] : []));
}

const [a, b] = allowedCpus();

describeMpi('the threads of a rank', () => {
  describe.skipIf(b === undefined)('where taskset has two CPUs to give', () => {
    it.each([
      ['all are confined to one set', [[a], [a], [a]], [4, 4, 4]],
      ['sets overlap', [[a], [a, b]], [6, 18]],
      ['each is bound to its own', [[a], [b]], [12, 12]],
    ])('are its share of the CPUs that it may use, when %s', async (_, sets, cores) => {
      const output = await succeeds(mpirun(sets.length, ['--input-type=module', '-e', JOB, ...sets.map(String)]));
      expect(output.trim().split(/\r?\n/).sort()).toEqual(cores.map((count, rank) => `${rank} ${count}`));
    });
  });
});
