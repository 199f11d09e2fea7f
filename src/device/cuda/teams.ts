/** Launches kernels in which a team of threads takes each row. See `native/cuda/kernels/support/team.h`. */
import { THREADS, type Parameter, type Stream } from './launch.js';
import type { Rows } from './walk.js';

/** `kLanes` in `native/shared/lanes.h`. */
export const LANES = 16;
/** One thread takes a row up to this length, and a whole block may take one from that length on. */
const [SHORT, LONG] = [8, 1024];
/** Teams of `LANES` that keep a multiprocessor busy. */
const TEAMS_PER_MULTIPROCESSOR = 64;

export interface Work {
  readonly count: number;
  readonly length: number;
  /** Whether neighbouring rows are closer in memory than the elements of one. */
  readonly across: boolean;
}

export function workOn({ starts, length, lieAcross }: Rows): Work {
  return { count: starts.size, length, across: lieAcross };
}

/** The kernel's first parameter is its `Teams`. */
export function runByTeams(stream: Stream, file: string, kernel: string, work: Work, ...parameters: Parameter[]): void {
  const { count, length, across } = work;
  if (count === 0) return;
  const areFew = count < TEAMS_PER_MULTIPROCESSOR * stream.gpu.multiprocessors;
  const size = length <= SHORT ? 1 : length >= LONG && areFew && !across ? THREADS : LANES;
  const perBlock = Math.min(THREADS / size, count);
  stream.run(file, kernel, stream.gridFor(count, perBlock, perBlock * size), size, across, ...parameters);
}
