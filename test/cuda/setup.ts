/** Runs once before all tests, whose processes inherit its environment. */
import { emulatorEnvironment } from '../emulator/index.js';

export async function setup() {
  Object.assign(process.env, await emulatorEnvironment());
}
