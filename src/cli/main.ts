#!/usr/bin/env node
import { Console } from 'node:console';
import { runCommand } from './program.js';

// What a plugin logs must not end up inside a JSON or XML report.
globalThis.console = new Console(process.stderr);
// A reader such as `head` may leave early.
process.stdout.on('error', (error: NodeJS.ErrnoException) => {
  if (error.code !== 'EPIPE') throw error;
});

process.exitCode = await runCommand(process.argv.slice(2), {
  out: (text) => process.stdout.write(text),
  err: (text) => process.stderr.write(text),
  interactive: process.stderr.isTTY === true,
});
