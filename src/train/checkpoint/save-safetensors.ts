import { basename } from 'node:path';
import type { Tensor } from '../../core/tensor.js';
import { checkOptions, ShardwiseError, show } from '../../errors.js';
import type { Runtime } from '../../runtime/runtime.js';
import { checkPath } from './files.js';
import { encodeJson, isCount, isRecord } from './json.js';
import { Processes } from './processes.js';
import { bytesOf, encodeHeader, inAlignedOrder, isTextRecord } from './safetensors-header.js';
import { checkTensor, wholeOf, writeWholeFiles, type WholeFile, type WholeTensor } from './whole-files.js';

const INDEX_ENDING = '.safetensors.index.json';
const DEFAULT_FILE_BYTES = 5e9;

export interface SaveSafetensorsOptions {
  /** Goes in each file's header, after `format: 'pt'`, which Python's model loaders look for. */
  readonly metadata?: Readonly<Record<string, string>> | undefined;
  /** With an index, the most bytes of data in a file, unless one tensor has more; 5 GB by default. */
  readonly maxFileBytes?: number | undefined;
}

export type NamedTensor = WholeTensor & { readonly name: string };

/**
 * Writes tensors of any layout as one safetensors file or, if `path` ends with `.safetensors.index.json`, as several
 * with the Hugging Face index. Collective.
 * @example saveSafetensors(sw, 'model.safetensors', model.stateDict())
 */
export function saveSafetensors(
  sw: Runtime,
  path: string | URL,
  tensors: Readonly<Record<string, Tensor>>,
  options: SaveSafetensorsOptions = {},
): void {
  Processes.run(sw, 'saveSafetensors', (processes) => {
    const files = processes.each(() => {
      if (!isRecord(tensors))
        throw new ShardwiseError('INVALID_ARGUMENT', `tensors is ${show(tensors)}. Pass an object of tensors by name.`);
      const named = Object.entries(tensors).map(([name, tensor]) => ({
        ...wholeOf(processes.op, checkTensor(tensor, `tensors[${show(name)}]`)),
        name,
      }));
      return safetensorsFiles(checkPath(path, 'path'), named, options);
    });
    const specs = Object.entries(tensors).map(([name, { spec }]) => [name, spec.key]);
    processes.requireSame("the tensors' names or layouts, or the options", [specs, options]);
    writeWholeFiles(processes, files);
  });
}

/** The files that hold these tensors, with the index last if there is one. */
export function safetensorsFiles(
  path: string,
  tensors: readonly NamedTensor[],
  options: SaveSafetensorsOptions,
): WholeFile[] {
  checkOptions(options, ['metadata', 'maxFileBytes']);
  const { metadata = {}, maxFileBytes } = options;
  const indexed = path.endsWith(INDEX_ENDING);
  if (!isTextRecord(metadata))
    throw new ShardwiseError('INVALID_ARGUMENT', `metadata is ${show(metadata)}. Pass an object of strings.`);
  if (maxFileBytes !== undefined && !(indexed && isCount(maxFileBytes) && maxFileBytes > 0)) {
    throw new ShardwiseError(
      'INVALID_ARGUMENT',
      `maxFileBytes is ${show(maxFileBytes)}. Pass a whole number, 1 or more, and a path that ends with ${INDEX_ENDING}.`,
    );
  }
  if (!indexed && path.endsWith('.json')) {
    throw new ShardwiseError(
      'INVALID_ARGUMENT',
      `path is ${show(path)}, which would be read as an index. End it with .safetensors or ${INDEX_ENDING}.`,
    );
  }
  const fileOf = (at: string, group: readonly NamedTensor[]): WholeFile => {
    const ordered = inAlignedOrder(group);
    return { path: at, header: encodeHeader(at, ordered, { format: 'pt', ...metadata }), tensors: ordered };
  };
  if (!indexed) return [fileOf(path, tensors)];

  const groups = grouped(tensors, maxFileBytes ?? DEFAULT_FILE_BYTES);
  const padded = (number: number): string => String(number).padStart(5, '0');
  const stem = path.slice(0, -INDEX_ENDING.length);
  const files = groups.map((group, i) =>
    fileOf(`${stem}-${padded(i + 1)}-of-${padded(groups.length)}.safetensors`, group),
  );
  const index = {
    metadata: { total_size: tensors.reduce((sum, tensor) => sum + bytesOf(tensor), 0) },
    weight_map: Object.fromEntries(
      groups.flatMap((group, i) => group.map(({ name }) => [name, basename(files[i].path)])),
    ),
  };
  return [...files, { path, header: encodeJson(path, `${JSON.stringify(index, null, 2)}\n`), tensors: [] }];
}

function grouped(tensors: readonly NamedTensor[], limit: number): NamedTensor[][] {
  const groups: NamedTensor[][] = [];
  let bytes = Infinity;
  for (const tensor of tensors) {
    if (bytes + bytesOf(tensor) > limit) {
      groups.push([]);
      bytes = 0;
    }
    groups.at(-1)!.push(tensor);
    bytes += bytesOf(tensor);
  }
  return groups;
}
