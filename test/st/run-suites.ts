/** One rank of a test job: runs suites on the device that `DEVICE` names, and writes its verdicts into a folder. */
import { writeFileSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { inspect } from 'node:util';
import { loadMpi } from '../../src/collectives/mpi-addon.js';
import { MpiJob } from '../../src/collectives/mpi-job.js';
import type { DeviceName } from '../../src/device/open.js';
import { createRuntime } from '../../src/index.js';
import type { Suite } from '../suites/suite.js';

const [folder, ...files] = process.argv.slice(2);
const { DEVICE, PIECE_BYTES, WINDOW_BYTES } = process.env;
const sw = createRuntime({ transport: 'mpi', device: DEVICE as DeviceName | undefined });
if (PIECE_BYTES) loadMpi().setPieceBytes(Number(PIECE_BYTES));
if (WINDOW_BYTES) MpiJob.join(Infinity).windowBytes = Number(WINDOW_BYTES);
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
