import { existsSync } from 'node:fs';
import { launcherVersion } from '../src/cli/mpirun.js';

/** Why no MPI job can run here, if none can. */
export function missingMpi(): string | undefined {
  if (!existsSync(new URL('../build/mpi.node', import.meta.url))) return 'the MPI addon is not built';
  return launcherVersion() ? undefined : 'there is no mpirun';
}
