/** Starts MPI jobs on this host, for the benchmark and the tests. */
import { spawnSync } from 'node:child_process';
import { existsSync } from 'node:fs';

/** Lets Open MPI 4 and 5 run as root and with more ranks than cores. MPICH needs no such leave, and ignores these. */
export const MPI_ENVIRONMENT = {
  OMPI_ALLOW_RUN_AS_ROOT: '1',
  OMPI_ALLOW_RUN_AS_ROOT_CONFIRM: '1',
  OMPI_MCA_rmaps_base_oversubscribe: '1',
  PRTE_MCA_rmaps_default_mapping_policy: ':oversubscribe',
  NO_COLOR: '1',
} as const;

/** The arguments of `mpirun` that run Node on that many ranks. */
export function mpirunArguments(ranks: number, nodeArguments: readonly string[]): string[] {
  return ['--bind-to', 'none', '-n', String(ranks), process.execPath, ...nodeArguments];
}

/** Why no MPI job can run here, if none can. */
export function missingMpi(): string | undefined {
  if (!existsSync(new URL('../build/mpi.node', import.meta.url))) return 'the MPI addon is not built';
  return spawnSync('mpirun', ['--version']).status === 0 ? undefined : 'there is no mpirun';
}
