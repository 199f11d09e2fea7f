/** Runs once before all tests, whose processes inherit its environment. `cuda` is emulated unless REAL_GPU is set. */
import { missingEmulator } from '../../scripts/emulator.js';
import { emulatorEnvironment } from '../emulator/index.js';

export async function setup() {
  if (!process.env.REAL_GPU && !missingEmulator()) Object.assign(process.env, await emulatorEnvironment());
}
