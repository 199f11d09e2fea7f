import { spawnSync } from 'node:child_process';
import { existsSync } from 'node:fs';

/** Why the CUDA emulator cannot run here, if it cannot. */
export function missingEmulator(): string | undefined {
  if (process.platform !== 'linux') return 'the emulator needs Linux';
  if (!existsSync(new URL('../build/cuda.node', import.meta.url))) return 'the CUDA addon is not built';
  const { status } = spawnSync(process.env.SHARDWISE_EMULATOR_CXX || 'g++', ['--version']);
  return status === 0 ? undefined : 'the emulator needs g++';
}
