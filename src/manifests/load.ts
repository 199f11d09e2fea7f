import { accessSync, constants, existsSync, statSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { fileURLToPath } from 'node:url';
import type { AnyOp } from '../core/op.js';
import type { Registry } from '../core/registry.js';
import { ShardwiseError, show } from '../errors.js';
import { readManifest } from './manifest.js';
import { loadModule, opsAmong, type Library } from './modules.js';

/** The manifest of a folder, if it has one. */
export function manifestIn(folder: string): string | undefined {
  return ['shardwise.yaml', 'shardwise.yml'].map((name) => join(folder, name)).find(existsSync);
}

export function isModulePath(path: string): boolean {
  return /\.[cm]?[jt]sx?$/i.test(path);
}

/** The path of a readable file, given as a path or a file URL. A folder stands for its manifest. */
function fileAt(source: unknown): string {
  const remedy = 'Pass the path of a YAML manifest, or of a JavaScript or TypeScript module';
  if (typeof source !== 'string' && !(source instanceof URL))
    throw new ShardwiseError('INVALID_ARGUMENT', `path is ${show(source)}. ${remedy}.`);
  let problem: string;
  try {
    const path = source instanceof URL || source.startsWith('file:') ? fileURLToPath(source) : source;
    const file = statSync(path).isDirectory() ? manifestIn(path) : path;
    if (file) accessSync(file, constants.R_OK);
    if (file && statSync(file).isFile()) return file;
    problem = file ? 'is not a regular file' : 'is a folder without a shardwise.yaml';
  } catch (error) {
    const { code, message } = error as NodeJS.ErrnoException;
    problem = code === 'ENOENT' ? 'does not exist' : `cannot be read (${message})`;
  }
  throw new ShardwiseError('PLUGIN_LOAD', `${source} ${problem}. ${remedy}.`);
}

/** Registers all the ops of a manifest or module, or none, and returns them. */
export function loadPlugins(registry: Registry, library: Library, source: unknown, override: boolean): AnyOp[] {
  const file = fileAt(source);
  const ops: AnyOp[] = [];
  const register = (op: AnyOp, declared: boolean): void => {
    registry.register(op, override || declared);
    ops.push(op);
  };
  registry.atomically(() => {
    if (!isModulePath(file)) return readManifest(file, library, register);
    for (const op of opsAmong(loadModule(resolve(file), library))) register(op, false);
    if (ops.length === 0)
      throw new ShardwiseError('PLUGIN_LOAD', `${file} exports no op. Export the result of defineOp.`);
  });
  return ops;
}
