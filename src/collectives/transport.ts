/** The whole contract between the dispatcher and whatever moves data. */
import type { LocalArray } from '../device/array.js';
import type { Device } from '../device/device.js';
import type { ReduceOp } from '../layout/layout.js';

/** An array that goes to a rank, or that is filled from one. */
export interface Message {
  readonly peer: number;
  readonly array: LocalArray;
}

/** What one rank asks for. Arrays may be strided; the transport fills the outputs. Lists follow `members`. */
export type Collective =
  | { readonly kind: 'allReduce'; readonly op: ReduceOp; readonly input: LocalArray; readonly output: LocalArray }
  | {
      readonly kind: 'reduceScatter';
      readonly op: ReduceOp;
      readonly inputs: readonly LocalArray[];
      readonly output: LocalArray;
    }
  | { readonly kind: 'allGather'; readonly input: LocalArray; readonly outputs: readonly LocalArray[] }
  | { readonly kind: 'broadcast'; readonly root: number; readonly array: LocalArray }
  | {
      readonly kind: 'allToAll' | 'sendReceive';
      readonly sends: readonly Message[];
      readonly receives: readonly Message[];
    }
  | { readonly kind: 'barrier' };

/** A collective and who takes part in it. */
export interface Request {
  readonly collective: Collective;
  readonly rank: number;
  readonly axes: readonly string[];
  /** The ranks that differ from this one only along `axes`. */
  readonly members: readonly number[];
  /** A `vote` is traced as such; `bookkeeping`, such as telling lengths, is not traced. */
  readonly purpose: 'data' | 'vote' | 'bookkeeping';
}

/** The requests that the ranks of this process make at one point of one op, in rank order. */
export interface Round {
  readonly op: string;
  /** Counts the ops that could communicate, so that a rank which skipped a collective cannot pair up with a later one. */
  readonly sequence: number;
  readonly requests: readonly Request[];
  /** On a sub-mesh, the number that each of its ranks has among all ranks. The others take no part. */
  readonly among?: readonly number[] | undefined;
}

/** How the tensors of a device move between ranks. */
export interface Interconnect {
  /**
   * Under MPI: `'mpi'` for the host's memory, `'nccl'` from GPU to GPU, `'staged'` through pinned memory and MPI, or
   * `'none'` where there is no data. Otherwise the transport's name.
   */
  readonly name: string;
  /** Why it is `'staged'`. */
  readonly reason?: string | undefined;
}

/** Moves data between ranks. */
export interface Transport {
  readonly name: string;
  /** This process's number; the leader is 0. */
  readonly process: number;
  /** The number of processes. */
  readonly processes: number;
  /** This process's number among those of its host, where it holds just one rank. It picks the GPU. */
  readonly place?: number | undefined;
  /** The cores that this process may use. */
  readonly cores: number;
  /** The bytes that a process may use. The same in every process. */
  readonly memory: number;
  /** Of the device that `connect` was given. */
  readonly interconnect?: Interconnect | undefined;
  /** @internal Every process calls it once, with the runtime's device, before the first round. */
  connect?(device: Device): void;
  /** The ranks that this process holds of a mesh of that size, in order. Refuses a size that it cannot serve. */
  ranksOf(size: number): readonly number[];
  /**
   * Carries out a round, which every rank of the mesh joins, and returns the bytes that all ranks received from others.
   * Reductions join the members in order. If the ranks disagree, every process throws COLLECTIVE_MISMATCH.
   */
  exchange(round: Round): number;
  /** Handles an error that other processes may not have met, and may be waiting past. */
  fail(error: unknown): never;
}
