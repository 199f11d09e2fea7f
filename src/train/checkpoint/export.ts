import type { LocalArray } from '../../device/array.js';
import { checkOptions, ShardwiseError, show } from '../../errors.js';
import type { Box } from '../../layout/box.js';
import { empty } from '../../local/create.js';
import type { Runtime } from '../../runtime/runtime.js';
import { checkPath, reading } from './files.js';
import type { Item } from './index-file.js';
import { Processes } from './processes.js';
import { safetensorsFiles, type NamedTensor } from './save-safetensors.js';
import { StoredCheckpoint } from './stored.js';
import { writeWholeFiles } from './whole-files.js';

export interface ExportOptions {
  /** Exports only this part, under its entries' own names. Otherwise a name is `part.entry`. */
  readonly part?: string | undefined;
  /** As for `saveSafetensors`. */
  readonly maxFileBytes?: number | undefined;
}

/**
 * Joins a checkpoint's tensors into ordinary safetensors, with its plain values as JSON under `values` in the metadata.
 * It needs no model, and verifies what it reads. Collective.
 * @example exportCheckpoint(sw, 'run', 'model.safetensors', { part: 'model' })
 */
export function exportCheckpoint(
  sw: Runtime,
  folder: string | URL,
  path: string | URL,
  options: ExportOptions = {},
): void {
  Processes.run(sw, 'exportCheckpoint', (processes) =>
    reading((open) => {
      const files = processes.each(() => {
        checkOptions(options, ['part', 'maxFileBytes']);
        const stored = new StoredCheckpoint(checkPath(folder, 'folder'), open);
        const items = [...namedItems(stored, options.part)];
        const tensors = items.flatMap(([name, item]) =>
          'tensor' in item ? joined(processes, stored, name, item.tensor) : [],
        );
        const values = Object.fromEntries(
          items.flatMap(([name, item]) => ('value' in item ? [[name, item.value]] : [])),
        );
        const metadata = { values: JSON.stringify(values) };
        return safetensorsFiles(checkPath(path, 'path'), tensors, { metadata, maxFileBytes: options.maxFileBytes });
      });
      const contents = files.map(({ tensors }) => tensors);
      processes.requireSame('the checkpoint or the options', contents);
      writeWholeFiles(processes, files);
    }),
  );
}

function namedItems(stored: StoredCheckpoint, only: string | undefined): Map<string, Item> {
  const items = new Map<string, Item>();
  for (const name of only === undefined ? Object.keys(stored.index.parts) : [only]) {
    const part = stored.part(name);
    const prefix = only === undefined ? `${name}.` : '';
    const entries =
      'state' in part
        ? Object.entries(part.state).map(([key, item]) => [prefix + key, item] as const)
        : [[name, part] as const];
    for (const [key, item] of entries) {
      if (items.has(key))
        throw new ShardwiseError(
          'INVALID_ARGUMENT',
          `two parts would both export ${show(key)}. Pass part, to export one.`,
        );
      items.set(key, item);
    }
  }
  return items;
}

function joined(processes: Processes, stored: StoredCheckpoint, name: string, tensor: number): NamedTensor {
  const { dtype, shape } = stored.describe(tensor);
  const slab = (box: Box): LocalArray | undefined =>
    processes.leader(() => {
      const array = empty(processes.sw.home.device.host, box.shape, dtype);
      stored.read(tensor, box, array);
      return array;
    });
  return { name, dtype, shape, slab };
}
