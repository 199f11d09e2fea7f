import { cpSync, readdirSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { beforeAll, describe, expect, it } from 'vitest';
import { ROOT, runNode } from '../program.js';

const COPY = join(ROOT, 'build/without-mpi');

/** Tries each of the options on the copy of the built package, and returns a line for each. */
async function tryOut(options: object[], env: Record<string, string> = {}) {
  const script = `
    const { createRuntime } = await import('./dist/index.js');
    for (const options of ${JSON.stringify(options)}) {
      try {
        const sw = createRuntime(options);
        console.log(sw.transport + ' ' + sw.arange(5, { layout: sw.mesh({ a: 3 }).layout('a') }).sum().item());
      } catch (error) {
        console.log(error.code + ' ' + error.message);
      }
    }`;
  const { status, stdout, stderr } = await runNode(['--input-type=module', '-e', script], { cwd: COPY, env });
  expect(status, stderr).toBe(0);
  return stdout.trim().split('\n');
}

describe('a package without the MPI addon', () => {
  const ADVICE = expect.stringMatching(/^MPI createRuntime: the MPI addon is not built\. Install Open MPI .*apt-get/);

  beforeAll(() => {
    rmSync(COPY, { recursive: true, force: true });
    const kernels = readdirSync(join(ROOT, 'build')).filter((file) => /^kernels-.*\.node$/.test(file));
    for (const path of ['dist', 'package.json', ...kernels.map((file) => join('build', file))]) {
      cpSync(join(ROOT, path), join(COPY, path), { recursive: true });
    }
  });

  it('runs embedded, and says how to get MPI when asked for it', async () => {
    expect(await tryOut([{}, { transport: 'mpi' }])).toEqual(['embedded 10', ADVICE]);
  });

  it.each(['OMPI_COMM_WORLD_SIZE', 'PMI_SIZE', 'PMI_PORT', 'PMIX_RANK', 'SLURM_STEP_NUM_TASKS'])(
    'does not fall back to embedded when a launcher set %s',
    async (name) => {
      expect(await tryOut([{}, { transport: 'embedded' }], { [name]: '3' })).toEqual([ADVICE, 'embedded 10']);
    },
  );

  it('stays embedded in a Slurm batch script, and in a step of one task', async () => {
    expect(await tryOut([{}], { SLURM_NTASKS: '8', SLURM_PROCID: '0' })).toEqual(['embedded 10']);
    expect(await tryOut([{}], { SLURM_STEP_NUM_TASKS: '1' })).toEqual(['embedded 10']);
  });

  it.each([
    ['SHARDWISE_TIMEOUT', '10s'],
    ['SHARDWISE_TIMEOUT', '0'],
    ['SHARDWISE_DEBUG', 'yes'],
  ])('refuses %s=%s', async (name, value) => {
    expect(await tryOut([{}], { [name]: value })).toEqual([expect.stringContaining(`${name} is '${value}'. Set it`)]);
  });

  it('runs on the portable kernels when told to, and refuses an unknown instruction set', async () => {
    expect(await tryOut([{}], { SHARDWISE_SIMD: 'portable' })).toEqual(['embedded 10']);
    expect(await tryOut([{}], { SHARDWISE_SIMD: 'neon' })).toEqual([
      expect.stringMatching(/^INVALID_ARGUMENT .*'neon'/),
    ]);
  });
});
