import type { AnyOp, Runtime } from '../index.js';
import { isModulePath } from '../manifests/load.js';

/** A module has no way to say that it overrides an op, so the command takes that as meant. A manifest must say so. */
export function loadInto(runtime: Runtime, path: string): AnyOp[] {
  return runtime.loadPlugins(path, { override: isModulePath(path) });
}

/** The ops that users call, by name. */
export function listed(ops: readonly AnyOp[]): AnyOp[] {
  return ops.filter(({ hidden }) => !hidden).sort((a, b) => (a.name < b.name ? -1 : 1));
}
