/** The JavaScript side of `native/include/shardwise.h`. */
import { createRequire } from 'node:module';
import { resolve } from 'node:path';
import { fileURLToPath } from 'node:url';
import { LocalArray } from '../device/array.js';
import { ShardwiseError, show } from '../errors.js';

/** `kProtocol` in the header is the same. */
const PROTOCOL = 1;

/** An addon whose kernels are written against `shardwise.h`. */
export interface Addon {
  /** Runs a kernel that the addon exports. It reads and writes the arrays in place, whatever their strides. */
  run(kernel: string, arrays: readonly LocalArray[], scalars?: readonly (number | bigint)[]): void;
}

function describe(array: LocalArray): object {
  const { dtype, shape, strides } = array;
  return { dtype, shape, strides, memory: array.memory() };
}

/**
 * Loads a plugin's own native addon.
 * @example const addon = loadAddon(new URL('./kernels.node', import.meta.url));
 */
export function loadAddon(path: string | URL): Addon {
  let exports: Readonly<Record<string, unknown>>;
  try {
    const file = path instanceof URL || path.startsWith('file:') ? fileURLToPath(path) : resolve(path);
    exports = createRequire(import.meta.url)(file) as typeof exports;
  } catch (cause) {
    throw new ShardwiseError(
      'PLUGIN_LOAD',
      `the addon ${typeof path === 'string' || path instanceof URL ? path : show(path)} did not load (${String(cause).split('\n')[0]}). Build it, and pass the path of its .node file.`,
      { op: 'loadAddon', cause },
    );
  }
  return {
    run(name, arrays, scalars = []): void {
      const kernel = Object.hasOwn(exports, name) ? exports[name] : undefined;
      if (typeof kernel !== 'function') {
        throw new ShardwiseError(
          'KERNEL',
          `the addon has no kernel ${show(name)}. Use one of ${Object.keys(exports).join(', ')}.`,
        );
      }
      if (!Array.isArray(arrays) || !arrays.every((array) => array instanceof LocalArray))
        throw new ShardwiseError('KERNEL', `arrays is ${show(arrays)}. Pass a list of local arrays.`);
      for (const { device } of arrays) device.requireHostKernels(`the addon's kernel ${name}`);
      try {
        kernel(PROTOCOL, arrays.map(describe), scalars);
      } catch (cause) {
        throw new ShardwiseError('KERNEL', `the ${name} kernel failed: ${(cause as Error).message}.`, { cause });
      }
    },
  };
}
