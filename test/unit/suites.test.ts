import { readdirSync } from 'node:fs';
import { describe, it } from 'vitest';
import { createRuntime } from '../../src/index.js';
import type { Suite } from '../suites/suite.js';

for (const file of readdirSync(new URL('../suites', import.meta.url)).filter((name) => name !== 'suite.ts')) {
  const suite = (await import(/* @vite-ignore */ `../suites/${file}`)).default as Suite;
  describe(`${file.replace('.ts', '')}, embedded`, () => {
    const sw = createRuntime();
    for (const [name, body] of Object.entries(suite)) it(name, () => body(sw));
  });
}
