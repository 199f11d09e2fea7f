import { mkdirSync, mkdtempSync, realpathSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { dirname, join } from 'node:path';
import { afterAll } from 'vitest';

/** A folder outside the project that lasts for one test file. */
export function scratchFolder() {
  const root = realpathSync(mkdtempSync(join(tmpdir(), 'shardwise-')));
  afterAll(() => rmSync(root, { recursive: true, force: true }));
  return {
    root,
    /** Returns the file's absolute path. */
    write(name: string, content: string | Uint8Array): string {
      const path = join(root, name);
      mkdirSync(dirname(path), { recursive: true });
      writeFileSync(path, content);
      return path;
    },
  };
}
