/** One rank of a test job: runs suites, and writes its verdicts into a folder. */
import { writeFileSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { inspect } from 'node:util';
import { loadMpi } from '../../src/collectives/mpi-addon.js';
import { createRuntime } from '../../src/index.js';
import type { Suite } from '../suites/suite.js';

const [folder, ...files] = process.argv.slice(2);
const sw = createRuntime({ transport: 'mpi' });
if (process.env.PIECE_BYTES) loadMpi().setPieceBytes(Number(process.env.PIECE_BYTES));
const [{ rank }] = sw.tensor(0, { layout: sw.mesh({ all: sw.processes }).layout() }).shards();

const verdicts: Record<string, string> = {};
for (const file of files) {
  for (const [name, body] of Object.entries((await import(resolve(file))).default as Suite)) {
    try {
      await body(sw);
      verdicts[name] = 'passed';
    } catch (error) {
      verdicts[name] = inspect(error);
    }
    // After every case, since the next may end the job.
    writeFileSync(join(folder, String(rank)), JSON.stringify(verdicts));
  }
}
