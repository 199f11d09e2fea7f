import assert from 'node:assert/strict';
import { execFile } from 'node:child_process';
import { fileURLToPath } from 'node:url';

export const ROOT = fileURLToPath(new URL('..', import.meta.url));

/** The arguments that make Node run TypeScript, from any folder. */
export const TSX = ['--import', new URL('../node_modules/tsx/dist/loader.mjs', import.meta.url).href];

export interface Outcome {
  /** null if a signal ended it, as happens when it hangs. */
  readonly status: number | null;
  readonly stdout: string;
  readonly stderr: string;
}

export interface ProgramOptions {
  readonly cwd?: string;
  readonly env?: Record<string, string>;
  /** In milliseconds. */
  readonly timeout?: number;
}

/** Runs a program to its end. A failure is an outcome, not an error. */
export function runProgram(program: string, args: readonly string[], options: ProgramOptions = {}): Promise<Outcome> {
  const { cwd = ROOT, timeout = 110_000 } = options;
  const env = { ...process.env, NO_COLOR: '1', ...options.env };
  return new Promise((resolve) => {
    const child = execFile(program, args, { cwd, env, timeout, maxBuffer: 2 ** 26 }, (_error, stdout, stderr) =>
      resolve({ status: child.killed ? null : child.exitCode, stdout, stderr }),
    );
  });
}

export const runNode = (args: readonly string[], options?: ProgramOptions) =>
  runProgram(process.execPath, args, options);

/** The output of a program that must end well. */
export async function succeeds(outcome: Promise<Outcome>): Promise<string> {
  const { status, stdout, stderr } = await outcome;
  assert.equal(status, 0, stdout + stderr);
  return stdout;
}
