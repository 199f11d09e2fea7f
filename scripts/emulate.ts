/**
 * `npm run emulate -- COMMAND...` runs a command with the CUDA emulator in place of NVIDIA's libraries.
 * Without a command it prints the variables for a shell: `eval "$(node --import tsx scripts/emulate.ts)"`.
 */
import { spawn } from 'node:child_process';
import { constants } from 'node:os';
import { MPI_ENVIRONMENT } from '../src/cli/mpirun.js';
import { emulatorEnvironment } from '../test/emulator/index.js';

const emulator = await emulatorEnvironment();
const [command, ...args] = process.argv.slice(2);
if (command === undefined) {
  for (const [name, value] of Object.entries(emulator))
    console.log(`export ${name}='${value.replaceAll("'", "'\\''")}'`);
} else {
  const child = spawn(command, args, { stdio: 'inherit', env: { ...MPI_ENVIRONMENT, ...process.env, ...emulator } });
  for (const signal of ['SIGINT', 'SIGTERM'] as const) process.on(signal, () => child.kill(signal));
  child.on('error', (error) => {
    console.error(`Could not run ${command}: ${error.message}`);
    process.exit(127);
  });
  child.on('exit', (code, signal) => process.exit(code ?? 128 + constants.signals[signal!]));
}
