import { expect, it } from 'vitest';
import { runNode, TSX, type Outcome } from '../program.js';
import { describeMpi, mpirun } from './mpi.js';

const TOUR = [...TSX, 'examples/tour.ts'];

function expectTour({ status, stdout, stderr }: Outcome, transport: string) {
  expect(status, stderr).toBe(0);
  expect(stdout).toContain(`8 ranks, on the ${transport} transport`);
  expect(stdout.match(/(?<=equals standalone: )\w+/g)).toEqual(['yes', 'yes', 'yes']);
  expect(stdout).toMatch(/allReduce over dp [^]*collectives: none[^]*sendReceive over dp, cp/);
}

it('the tour shows every rank of three ops', async () => {
  const outcome = await runNode(TOUR);
  expectTour(outcome, 'embedded');
  expect(outcome.stdout.match(/rank 7/g)).toHaveLength(3);
});

describeMpi('the tour under mpirun', () => {
  it('runs unchanged, and only the leader prints', async () => expectTour(await mpirun(8, TOUR), 'mpi'));
});
