/** Saves into a folder, and is killed halfway through writing its tensors. */
import { createRuntime } from '../../../src/index.js';
import { saveCheckpoint } from '../../../src/train/index.js';
import { withDisk } from '../../disk.js';

const sw = createRuntime();
withDisk(
  ({ name, args: [descriptor, bytes], proceed }) => {
    if (name !== 'writeSync' || (bytes as Uint8Array).length !== 4000) return proceed();
    proceed([descriptor, (bytes as Uint8Array).subarray(0, 2000)]);
    return process.kill(process.pid, 'SIGKILL');
  },
  () => saveCheckpoint(sw, process.argv[2], { x: sw.full([1000], 2, { dtype: 'float32' }), step: 2 }),
);
