/** A program that compiles the kernels of a JSON file, and prints the log of each that fails. */
import { readFileSync } from 'node:fs';
import { compileKernel } from '../../src/device/cuda/compiler.js';

for (const [file, expression] of JSON.parse(readFileSync(process.argv[2], 'utf8'))) {
  try {
    compileKernel(file, expression, 90);
  } catch (error) {
    console.error((error as Error).message);
    process.exitCode = 1;
  }
}
