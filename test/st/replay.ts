/** Seeded cases of every op: each process must get the bits, errors and collectives that its rank gets embedded. */
import type { AnyOp } from '../../src/index.js';
import * as plugins from '../../src/plugins/index.js';
import { checkOp } from '../../src/testing/index.js';
import type { Suite } from '../suites/suite.js';

const runs = Number(process.env.RUNS ?? 6);
const seed = Number(process.env.SEED ?? 0);

export default Object.fromEntries(
  Object.values<AnyOp>(plugins).map(({ name }) => [
    `${name} is the same over MPI`,
    () => void checkOp(name, { runs, seed, transport: 'mpi' }),
  ]),
) satisfies Suite;
