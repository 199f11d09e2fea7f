import { mkdtempSync, readFileSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { afterAll, expect, it } from 'vitest';
import { runNode, TSX } from '../program.js';
import { describeMpi, mpirun } from './mpi.js';

const folder = mkdtempSync(join(tmpdir(), 'shardwise-'));
afterAll(() => rmSync(folder, { recursive: true }));

const SMALL =
  '--layers 2 --width 8 --heads 2 --sequence 8 --batch 5 --micro-batches 2 --steps 6 --lr 0.05 --dropout 0.1 --sample 5 --exact';
const script = (out: string, flags: string) => [
  ...TSX,
  'examples/gpt/train.ts',
  'LICENSE',
  '--out',
  join(folder, out),
  ...`${SMALL} ${flags}`.trim().split(' '),
];
const plotOf = (out: string) => readFileSync(join(folder, out, 'loss.svg'), 'utf8');

describeMpi('the GPT example', () => {
  it('learns, and ends with the standalone weights when it starts on embedded ranks and resumes under MPI', async () => {
    const whole = await runNode(script('whole', ''));
    const begun = await runNode(script('parts', '--mesh dp=2,tp=2,pp=2 --fsdp --until 2'));
    const middle = await mpirun(3, script('parts', '--mesh dp=3 --fsdp --resume --until 4'));
    // The debug option must find nothing wrong with it.
    const resumed = await mpirun(2, script('parts', '--mesh pp=2 --recompute --resume'), {
      env: { SHARDWISE_DEBUG: '1' },
    });
    for (const { status, stderr } of [whole, begun, middle, resumed]) expect(status, stderr).toBe(0);

    const [first, last] = [...whole.stdout.matchAll(/^step \d\/6 {2}loss (\S+) {2}\d+ tokens\/s$/gm)].map(([, loss]) =>
      Number(loss),
    );
    expect(last).toBeLessThan(first - 0.5);
    const hashes = [whole, begun, resumed].map(({ stdout }) => /\nweights ([\da-f]{64})\n$/.exec(stdout)![1]);
    expect(hashes.map((hash) => hash === hashes[0])).toEqual([true, false, true]);
    expect(resumed.stdout).toMatch(/^step 6\/6/);
    expect(plotOf('parts')).toBe(plotOf('whole'));
    expect(plotOf('whole')).toMatch(/<polyline points="(\S+ ){5}\S+" /);
  });
});
