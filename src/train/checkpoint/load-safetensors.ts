import { dirname } from 'node:path';
import type { Tensor } from '../../core/tensor.js';
import { checkOptions, ShardwiseError, show } from '../../errors.js';
import { contiguousStrides } from '../../layout/geometry.js';
import type { Layout } from '../../layout/layout.js';
import type { Runtime } from '../../runtime/runtime.js';
import { badFile, checkPath, leaves, pathBeside, reading, type InputFile } from './files.js';
import { parseObject, readJsonBytes } from './json.js';
import { Processes } from './processes.js';
import { readBox, readTensor, specOfStored } from './read-box.js';
import { dtypeNamed, isTextRecord, parseHeader, readHeaderBytes, type Header } from './safetensors-header.js';

export interface LoadSafetensorsOptions {
  /** The layout of each tensor; without one it is standalone. A rank reads only its own box. */
  readonly layout?: ((name: string, shape: number[]) => Layout | undefined) | undefined;
  /** Which tensors to read; by default all. */
  readonly filter?: ((name: string) => boolean) | undefined;
  /** Lets the files of an index be symbolic links out of its folder, as they are in the Hugging Face cache. */
  readonly followLinks?: boolean | undefined;
}

export interface Safetensors {
  readonly tensors: Record<string, Tensor>;
  /** Of all the files that were opened. */
  readonly metadata: Record<string, string>;
}

type OpenFile = Header & { readonly file: InputFile };

/**
 * Reads a safetensors file or, if `path` ends with `.json`, the files of a Hugging Face index. Collective.
 * @example model.loadStateDict(loadSafetensors(sw, 'model.safetensors').tensors)
 */
export function loadSafetensors(sw: Runtime, path: string | URL, options: LoadSafetensorsOptions = {}): Safetensors {
  return Processes.run(sw, 'loadSafetensors', (processes) => {
    const loaded = processes.each(() => reading((open) => load(sw, checkPath(path, 'path'), options, open)));
    const specs = Object.entries(loaded.tensors).map(([name, { spec }]) => [name, spec.key]);
    processes.requireSame("the tensors' names, shapes or layouts", specs);
    return loaded;
  });
}

function load(
  sw: Runtime,
  path: string,
  options: LoadSafetensorsOptions,
  open: (path: string) => InputFile,
): Safetensors {
  checkLoadOptions(options);
  const files = new Map<string, OpenFile>();
  const fileAt = (at: string): OpenFile => {
    if (files.has(at)) return files.get(at)!;
    if (at !== path && !options.followLinks && leaves(dirname(path), at)) {
      throw new ShardwiseError(
        'BAD_FILE',
        `${at} is linked to a place outside its index's folder. Pass followLinks: true if you trust the link.`,
      );
    }
    const file = open(at);
    return files.set(at, { ...parseHeader(file, readHeaderBytes(file)), file }).get(at)!;
  };
  const homes = path.endsWith('.json')
    ? homesIn(open(path))
    : [...fileAt(path).entries.keys()].map((name) => [name, path]);

  const plans = homes
    .filter(([name]) => !options.filter || options.filter(name))
    .map(([name, home]) => {
      const { file, entries } = fileAt(home);
      const entry = entries.get(name);
      if (!entry) throw badFile(home, `lacks ${show(name)}, which ${path} says that it has`);
      const { shape, start } = entry;
      const dtype = dtypeNamed(entry.dtype);
      if (!dtype) {
        throw new ShardwiseError(
          'DTYPE',
          `${show(name)} in ${home} is ${show(entry.dtype)}, a dtype that shardwise lacks. Convert it, or leave it out with filter.`,
        );
      }
      const spec = specOfStored(`${show(name)} in ${home}`, { dtype, shape }, options.layout?.(name, [...shape]));
      return { name, spec, stored: { source: file, start, dtype, strides: contiguousStrides(shape) } };
    });
  const tensors = plans.map(
    ({ name, spec, stored }) => [name, readTensor(sw, spec, (box, into) => readBox(stored, box.offset, into))] as const,
  );
  return {
    tensors: Object.fromEntries(tensors),
    metadata: Object.fromEntries([...files.values()].flatMap(({ metadata }) => Object.entries(metadata))),
  };
}

/** Each tensor of an index, with the path of its file. */
function homesIn(index: InputFile): string[][] {
  const { weight_map: map } = parseObject(index.path, readJsonBytes(index, 0, index.size));
  if (!isTextRecord(map)) throw badFile(index.path, "has no weight_map from tensors' names to files' names");
  return Object.entries(map).map(([name, file]) => [name, pathBeside(index.path, file)]);
}

function checkLoadOptions(options: LoadSafetensorsOptions): void {
  const expected = {
    layout: ['function', "a function from a tensor's name and shape to its layout"],
    filter: ['function', "a function from a tensor's name to true or false"],
    followLinks: ['boolean', 'true or false'],
  } as const;
  checkOptions(options, Object.keys(expected));
  for (const [key, [type, advice]] of Object.entries(expected)) {
    const value = options[key as keyof typeof expected];
    if (value !== undefined && typeof value !== type)
      throw new ShardwiseError('INVALID_ARGUMENT', `${key} is ${show(value)}. Pass ${advice}.`);
  }
}
