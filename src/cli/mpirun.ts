/** Starts MPI jobs with sound defaults. */
import { spawn, spawnSync, type StdioOptions } from 'node:child_process';
import { createRequire } from 'node:module';
import { constants } from 'node:os';
import { pathToFileURL } from 'node:url';
import { loadMpi } from '../collectives/mpi-addon.js';
import { ShardwiseError } from '../errors.js';
import { tether } from './tether.js';

/** Lets Open MPI 4 and 5 run as root and with more ranks than cores. MPICH needs no such leave, and ignores these. */
export const MPI_ENVIRONMENT = {
  OMPI_ALLOW_RUN_AS_ROOT: '1',
  OMPI_ALLOW_RUN_AS_ROOT_CONFIRM: '1',
  OMPI_MCA_rmaps_base_oversubscribe: '1',
  PRTE_MCA_rmaps_default_mapping_policy: ':oversubscribe',
} as const;

export function launcher(): string {
  return process.env.MPIRUN || 'mpirun';
}

/** The launcher's arguments that run Node on that many ranks. A bound rank would have one core for all its threads. */
export function mpirunArguments(ranks: number, nodeArguments: readonly string[]): string[] {
  return ['--bind-to', 'none', '-n', String(ranks), process.execPath, ...nodeArguments];
}

/** Node's arguments that run a script, which may be TypeScript. */
export function scriptArguments(script: string): string[] {
  if (!/\.[cm]?tsx?$/.test(script)) return [script];
  return ['--import', pathToFileURL(createRequire(import.meta.url).resolve('tsx')).href, script];
}

/** The first line of the launcher's version; undefined if it cannot be run. */
export function launcherVersion(): string | undefined {
  const { status, stdout } = spawnSync(launcher(), ['--version'], { encoding: 'utf8' });
  return status === 0 ? stdout.trim().split('\n')[0] : undefined;
}

/** Runs a job to its end, and returns its exit code. The user's own settings win over the defaults. */
export function mpirun(
  ranks: number,
  nodeArguments: readonly string[],
  options: { readonly stdio: StdioOptions; readonly timeout?: number },
): Promise<number> {
  loadMpi();
  // A rank's output is a terminal even when the launcher's is a file.
  const colour = process.stdout.isTTY || process.env.FORCE_COLOR ? {} : { NO_COLOR: '1' };
  const env = { ...MPI_ENVIRONMENT, ...colour, ...process.env };
  const job = spawn(launcher(), mpirunArguments(ranks, nodeArguments), { ...options, env });
  const release = tether(job);
  return new Promise<number>((resolve, reject) => {
    job.on('close', (code, signal) => resolve(code ?? 128 + constants.signals[signal!]));
    job.on('error', (cause) => {
      const advice = 'Install Open MPI or MPICH, or name its launcher in MPIRUN';
      reject(new ShardwiseError('MPI', `${launcher()} did not start (${cause.message}). ${advice}.`, { cause }));
    });
  }).finally(release);
}
