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

/** A rank's position on each axis, worked out without the library. */
export function coordinatesOf(mesh: Mesh, rank: number): Record<string, number> {
  const after = (i: number) => mesh.axes.slice(i + 1).reduce((size, axis) => size * mesh.shape[axis], 1);
  return Object.fromEntries(mesh.axes.map((axis, i) => [axis, Math.floor(rank / after(i)) % mesh.shape[axis]]));
}

/** A rank's number along some axes, major first. */
export function numberAlong(mesh: Mesh, rank: number, axes: readonly string[]): number {
  return axes.reduce((number, axis) => number * mesh.shape[axis] + coordinatesOf(mesh, rank)[axis], 0);
}

/** The ranks that differ from `rank` only along `axes`, in the order of their numbers. */
export function ranksAlong(mesh: Mesh, rank: number, axes: readonly string[]): number[] {
  const others = mesh.axes.filter((axis) => !axes.includes(axis));
  return count(mesh.size)
    .filter((peer) => numberAlong(mesh, peer, others) === numberAlong(mesh, rank, others))
    .sort((a, b) => numberAlong(mesh, a, axes) - numberAlong(mesh, b, axes));
}

export const count = (n: number) => [...Array(n).keys()];
