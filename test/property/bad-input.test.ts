import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import type { AnyOp } from '../../src/index.js';
import * as elementwise from '../../src/plugins/elementwise/index.js';
import * as plugins from '../../src/plugins/index.js';
import { seeded, type Random } from '../../src/testing/choices.js';
import * as train from '../../src/train/index.js';
import { scratchFolder } from '../scratch.js';
import { attemptFunction, FUNCTIONS } from './bad-input/functions.js';
import { faultOf, smallRuntime, type Attempt } from './bad-input/lab.js';
import { attemptOp } from './bad-input/ops.js';
import { TRAINING } from './bad-input/training.js';

// For a longer search: RUNS=1000 SEED=7 npx vitest run test/property/bad-input
const runs = Number(process.env.RUNS ?? 24);
const seed = Number(process.env.SEED ?? 0);

const [sw, stranger] = [smallRuntime(), smallRuntime()];

// A spoilt path is a relative one.
const [{ root: folder }, home] = [scratchFolder(), process.cwd()];
beforeAll(() => process.chdir(folder));
afterAll(() => process.chdir(home));

function search(name: string, count: number, draw: (random: Random) => Attempt) {
  for (let run = 0; run < count; run++) {
    const attempt = draw(seeded(seed, run, ...Buffer.from(name)));
    const fault = faultOf(attempt);
    if (fault) expect.fail(`${attempt.describe()}\n${fault}`);
  }
  const ids = sw.tensor([2, 0, 2], { dtype: 'int64', layout: sw.mesh({ dp: 2 }).layout('dp') });
  expect(sw.oneHot(ids).sum(0).toArray()).toEqual([1n, 0n, 2n]);
}

describe('bad input is refused or answered, and the runtime works afterwards', () => {
  test.each(Object.values<AnyOp>(plugins).map((op) => [op.name, op] as const))('%s', (name, op) => {
    // The many elementwise ops share their checks.
    const count = Object.values<AnyOp>(elementwise).includes(op) ? runs / 4 : runs;
    search(name, count, (random) => attemptOp(op, random, sw, stranger));
  });

  for (const [owner, members] of Object.entries({ ...FUNCTIONS, ...TRAINING })) {
    test.each(Object.entries(members))(`${owner}.%s`, (name, good) => {
      search(name, runs, (random) => attemptFunction(name, good, random, sw, stranger, folder));
    });
  }

  test('of every function for training', () => {
    expect(Object.keys(train).filter((name) => !(name in TRAINING || name in TRAINING.train))).toEqual([]);
    expect(Object.keys(TRAINING.init).sort()).toEqual(Object.keys(train.init).sort());
  });
});

describe('the search calls it a fault', () => {
  const lab = smallRuntime();
  const x = lab.ones([4], { layout: lab.mesh({ dp: 2 }).layout('dp') });
  lab.register({ ...plugins.neg, name: 'late', kernel: () => lab.ones([-1]) } as AnyOp);

  test.each([
    ['when a rank refuses too late', () => lab.call('late', [x]), /shape is \[-1\]/],
    ['when an error is not ours', () => Array(-1), /RangeError/],
    ['when a native kernel refuses', () => lab.home.mover.device.launch('copy', []), /./],
  ])('%s', (_, run, fault) => expect(faultOf({ run, describe: () => '' })).toMatch(fault));
});
