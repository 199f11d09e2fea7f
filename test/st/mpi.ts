/** Tests that need real processes under `mpirun`. */
import { mkdtempSync, readFileSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { beforeAll, describe, expect, it } from 'vitest';
import { missingMpi } from '../../scripts/mpirun.js';
import { launcher, MPI_ENVIRONMENT, mpirunArguments } from '../../src/cli/mpirun.js';
import { ROOT, runProgram, TSX, type Outcome, type ProgramOptions } from '../program.js';
import type { Suite } from '../suites/suite.js';

const MISSING = missingMpi();
const SUITE_MILLISECONDS = 600_000;

/** Like `describe`. Without MPI it skips and says so, or fails if CI is true. */
export function describeMpi(name: string, body: () => void): void {
  if (!MISSING) return void describe(name, body);
  const advice = `${MISSING}. Install Open MPI or MPICH with its headers.`;
  if (process.env.CI === 'true') return it(name, () => expect.fail(`CI must run the MPI tests, but ${advice}`));
  process.stderr.write(`Skipping the MPI tests "${name}": ${advice}\n`);
  describe.skip(name, body);
}

/** Runs Node with these arguments on that many ranks. */
export function mpirun(ranks: number, args: readonly string[], options: ProgramOptions = {}): Promise<Outcome> {
  return runProgram(launcher(), mpirunArguments(ranks, args), {
    ...options,
    env: { ...MPI_ENVIRONMENT, ...options.env },
  });
}

/** Runs the named files of `test/suites` in one job, and reports each case as a test that every rank must pass. */
export async function suitesUnderMpi(ranks: number, names: readonly string[], env: Record<string, string> = {}) {
  const files = names.map((name) => join(ROOT, 'test/suites', `${name}.ts`));
  const suites = await Promise.all(files.map(async (file) => (await import(file)).default as Suite));

  describeMpi(`${names.join(', ')} on ${ranks} processes`, () => {
    let job: Outcome;
    let verdicts: Record<string, string>[];
    beforeAll(async () => {
      const folder = mkdtempSync(join(tmpdir(), 'shardwise-'));
      const timeout = SUITE_MILLISECONDS - 10_000;
      job = await mpirun(ranks, [...TSX, 'test/st/run-suites.ts', folder, ...files], { env, timeout });
      verdicts = Array.from({ length: ranks }, (_, rank) =>
        JSON.parse(readFileSync(join(folder, String(rank)), { encoding: 'utf8', flag: 'a+' }) || '{}'),
      );
      rmSync(folder, { recursive: true });
    }, SUITE_MILLISECONDS);

    it('ends well', () => expect(job.status, job.stderr).toBe(0));
    it.each(suites.flatMap(Object.keys))('%s', (name) => {
      verdicts.forEach((own, rank) => expect(own[name] ?? 'never finished', `rank ${rank}`).toBe('passed'));
    });
  });
}
