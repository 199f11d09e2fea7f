import { createRequire } from 'node:module';
import { ShardwiseError } from '../errors.js';

/** Alternates a peer and its bytes. */
export type Envelopes = (number | Uint8Array)[];

/** What `native/mpi/addon.cc` exports. Communicators are numbers; 0 is the world. */
export interface MpiAddon {
  start(): { rank: number; size: number; hostRank: number; hostSize: number };
  library(): string;
  createGroup(ranks: readonly number[]): number;
  sumHeader(doubles: Uint8Array, ranks: readonly number[] | undefined): number;
  broadcast(communicator: number, bytes: Uint8Array, root: number): void;
  allGather(communicator: number, bytes: Uint8Array, sizes: readonly number[]): void;
  transfer(communicator: number, sends: Envelopes, receives: Envelopes): void;
  setPieceBytes(bytes: number): void;
  /** A wait that lasts longer throws an error whose `absent` lists the ranks that are known not to have come. */
  setTimeout(seconds: number): void;
  exitAfter(milliseconds: number, code: number): void;
  abort(code: number): never;
  finish(): void;
}

export function loadMpi(): MpiAddon {
  // UCX, which many MPIs use, would patch the C library's allocation calls while V8's threads are making them.
  process.env.UCX_MEM_EVENTS ??= 'no';
  try {
    return createRequire(import.meta.url)('../../build/mpi.node') as MpiAddon;
  } catch (cause) {
    const missing = (cause as NodeJS.ErrnoException).code === 'MODULE_NOT_FOUND';
    throw new ShardwiseError(
      'MPI',
      `the MPI addon ${missing ? 'is not built' : `did not load (${String(cause).split('\n')[0]})`}. Install Open MPI ` +
        'or MPICH with its headers (Debian and Ubuntu: apt-get install openmpi-bin libopenmpi-dev), then run ' +
        '"npm rebuild shardwise", or "npm run build" in a clone.',
      { cause },
    );
  }
}

/** Whether `mpirun`, `mpiexec` or `srun` started this process as one of a job. */
export function startedByLauncher(): boolean {
  // A step of one task, such as an interactive shell, is no job unless Slurm has set MPI up for it.
  return ['OMPI_COMM_WORLD_SIZE', 'PMI_SIZE', 'PMIX_RANK'].some((name) => name in process.env) || launchedSize()! > 1;
}

/** The number of processes that the launcher started, if it says. Slurm comes last, as it also starts mpirun's daemons. */
export function launchedSize(): number | undefined {
  const { OMPI_COMM_WORLD_SIZE, PMI_SIZE, SLURM_STEP_NUM_TASKS } = process.env;
  return Number(OMPI_COMM_WORLD_SIZE ?? PMI_SIZE ?? SLURM_STEP_NUM_TASKS) || undefined;
}
