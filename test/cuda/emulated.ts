/** Tests of the emulator, or that need its settings. They take a process of their own, even beside a real GPU. */
import { missingEmulator } from '../../scripts/emulator.js';
import { emulatorEnvironment } from '../emulator/index.js';
import { runNode, TSX, type Outcome } from '../program.js';
import { describeUnless } from './skipping.js';

const BARE = new URL('bare.ts', import.meta.url).href;
let built: Promise<Record<string, string>> | undefined;

export const describeEmulated = (name: string, body: () => void) => describeUnless(missingEmulator(), name, body);

/** The emulator's variables, with settings such as `{ GPUS: 2 }`. */
export async function emulated(settings: Record<string, string | number> = {}): Promise<Record<string, string>> {
  const own = Object.entries(settings).map(([name, value]) => [`SHARDWISE_EMULATOR_${name}`, String(value)]);
  return { CUDA_VISIBLE_DEVICES: '0,1,2,3', ...(await (built ??= emulatorEnvironment())), ...Object.fromEntries(own) };
}

/** Runs JavaScript that has the exports of `bare.ts`. What it returns or throws comes back through JSON. */
export async function runBare(code: string, env: Record<string, string>): Promise<Outcome & { result: unknown }> {
  const program = `import * as bare from '${BARE}';
    const { ${Object.keys(await import('./bare.js'))} } = bare;
    console.log(JSON.stringify(await outcomeOf(async () => { ${code} })));`;
  const outcome = await runNode([...TSX, '--input-type=module', '-e', program], { env });
  return { ...outcome, result: outcome.status === 0 ? JSON.parse(outcome.stdout) : outcome.stderr };
}
