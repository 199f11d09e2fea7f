/** A suite is tests that run unchanged on both transports, so they use `node:assert` and no test runner. */
import assert from 'node:assert/strict';
import { ShardwiseError, type ErrorCode, type Mesh, type Runtime } from '../../src/index.js';

export type Suite = Record<string, (sw: Runtime) => void | Promise<void>>;

const MESHES: Record<string, number>[] = [
  { a: 1 },
  { a: 2 },
  { a: 3 },
  { a: 4 },
  { a: 2, b: 2 },
  { a: 3, b: 2 },
  { a: 2, b: 2, c: 2 },
];

/** Meshes with axes `a`, `b` and `c`: several when embedded, and under MPI those of the job's size. */
export function meshesOf(sw: Runtime): Mesh[] {
  const size = (sizes: Record<string, number>) => Object.values(sizes).reduce((a, b) => a * b);
  const fitting = MESHES.filter((sizes) => sw.transport === 'embedded' || size(sizes) === sw.processes);
  assert(fitting.length > 0, `no test mesh has ${sw.processes} ranks`);
  return fitting.map((sizes) => sw.mesh(sizes));
}

/** The kinds of the collectives that `body` makes, with their axes, as in `allReduce dp`. */
export function trafficOf(sw: Runtime, body: () => unknown): string[] {
  return sw.trace(body).collectives.map(({ kind, axes }) => [kind, ...axes].join(' '));
}

export function assertRefuses(body: () => unknown, code: ErrorCode, message: RegExp = /./): void {
  assert.throws(body, (error) => {
    if (!(error instanceof ShardwiseError)) throw error;
    assert.equal(error.code, code, error.message);
    assert.match(error.message, message);
    return true;
  });
}
