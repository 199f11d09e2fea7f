/** `npm run test:cuda [-- FILES]`: runs the tests of the CUDA device on a GPU, or on the emulator where there is none. */
import { spawnSync } from 'node:child_process';
import { describeGpu } from '../src/device/cuda/gpu.js';
import { ShardwiseError } from '../src/errors.js';
import { missingEmulator } from './emulator.js';

function firstGpu(): { name: string } | ShardwiseError {
  try {
    return describeGpu(0);
  } catch (error) {
    if (error instanceof ShardwiseError) return error;
    throw error;
  }
}

const gpu = firstGpu();
const isReal = !(gpu instanceof ShardwiseError);
const missing = isReal ? undefined : missingEmulator();
if (missing) {
  console.error(`Skipping the CUDA tests: there is no GPU, and ${missing}.`);
  process.exit(process.env.CI === 'true' && process.platform === 'linux' ? 1 : 0);
}
console.error(isReal ? `Testing on ${gpu.name}` : `Testing on the emulator: ${gpu.advice}`);
const args = process.argv.slice(2);
const files = args.some((word) => word.startsWith('test/')) ? [] : ['test/cuda'];
const { status } = spawnSync(process.execPath, ['node_modules/vitest/vitest.mjs', 'run', ...files, ...args], {
  stdio: 'inherit',
  env: { ...process.env, ...(isReal && { REAL_GPU: '1' }) },
});
process.exit(status ?? 1);
