import { cpSync, mkdirSync, rmSync, symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';

const ROOT = fileURLToPath(new URL('..', import.meta.url));
const PARTS = [
  'package.json',
  'tsconfig.json',
  'vitest.config.js',
  'LICENSE',
  'dist',
  'examples',
  'native',
  'scripts',
  'src',
  'test',
];

/** Copies the project into a folder, where the addons can be built in another way. That folder's `build` is kept. */
export function copyProject(folder: string): void {
  mkdirSync(join(folder, 'build'), { recursive: true });
  for (const part of [...PARTS, 'node_modules']) rmSync(join(folder, part), { recursive: true, force: true });
  for (const part of PARTS) cpSync(join(ROOT, part), join(folder, part), { recursive: true });
  symlinkSync(join(ROOT, 'node_modules'), join(folder, 'node_modules'));
}
