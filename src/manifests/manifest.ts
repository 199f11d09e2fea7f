/** Registers the ops that a YAML manifest lists. */
import { statSync } from 'node:fs';
import { createRequire } from 'node:module';
import { dirname, resolve } from 'node:path';
import type { AnyOp, DistributedOp } from '../core/op.js';
import { suggest } from '../core/suggest.js';
import { ShardwiseError, show } from '../errors.js';
import { entriesOf, type ManifestEntry, type Reference } from './entries.js';
import { isOp, loadModule, opsAmong, type Exports, type Library } from './modules.js';
import { stockOp, type Refuse } from './stock-op.js';
import { YamlFile, type Path } from './yaml-file.js';

/** Makes the op of one entry. Every mistake is reported at its line. */
class EntryReader {
  constructor(
    private readonly file: YamlFile,
    private readonly at: Path,
    private readonly library: Library,
  ) {}

  op(entry: ManifestEntry): AnyOp {
    if ('rule' in entry) {
      const kernel = this.#hook(['kernel'], entry.kernel, entry.name) as DistributedOp['kernel'];
      const samples = entry.samples && (this.#hook(['samples'], entry.samples, 'samples') as DistributedOp['samples']);
      return stockOp(entry, { kernel, samples }, this.refuse);
    }
    const exports = this.#exports([], entry);
    const named = entry.export === undefined && opsAmong(exports).find(({ name }) => name === entry.name);
    const op = named || this.#pick([], exports, entry, entry.name);
    if (!isOp(op)) this.refuse(['export'], `the export is ${show(op)}, which is no op. Make it with defineOp.`);
    if (op.name === entry.name) return op;
    this.refuse(['name'], `name is ${show(entry.name)}, but the op is named ${show(op.name)}. Make them the same.`);
  }

  readonly refuse: Refuse = (path, advice) => {
    throw this.file.error([...this.at, ...path], advice);
  };

  /** Runs `body`, and gives its error a line. */
  located<Result>(path: Path, body: () => Result): Result {
    try {
      return body();
    } catch (error) {
      if (!(error instanceof ShardwiseError)) throw error;
      throw this.file.error([...this.at, ...path], error.advice, error.code, error.cause);
    }
  }

  #hook(path: Path, reference: Reference, usualName: string): unknown {
    const hook = this.#pick(path, this.#exports(path, reference), reference, usualName);
    if (typeof hook === 'function') return hook;
    this.refuse([...path, 'export'], `the export is ${show(hook)}. Name a function.`);
  }

  #pick(path: Path, exports: Exports, reference: Reference, usualName: string): unknown {
    const names = Object.keys(exports).filter((name) => name !== '__esModule');
    const wanted = reference.export ?? [usualName, 'default'].find((name) => names.includes(name)) ?? usualName;
    if (names.includes(wanted)) return exports[wanted];
    this.refuse(
      [...path, reference.export === undefined ? 'module' : 'export'],
      `${reference.module} has no export ${show(wanted)}.${suggest(wanted, names)} ` +
        (names.length > 0 ? `Set export to one of ${names.slice(0, 20).join(', ')}.` : 'Export it.'),
    );
  }

  #exports(path: Path, { module }: Reference): Exports {
    return this.located([...path, 'module'], () => loadModule(this.#find(module), this.library));
  }

  /** A file beside the manifest, or else a package that is installed there. */
  #find(module: string): string {
    const manifest = resolve(this.file.path);
    const file = resolve(dirname(manifest), module.replaceAll('\\', '/'));
    try {
      if (statSync(file, { throwIfNoEntry: false })?.isFile()) return file;
      const found = createRequire(manifest).resolve(module);
      if (statSync(found).isFile()) return found;
    } catch {
      // Reported below, with the path that was tried.
    }
    throw new ShardwiseError(
      'PLUGIN_LOAD',
      `module is ${show(module)}, but there is no ${file}. Give a path relative to the manifest, with its extension.`,
    );
  }
}

/** Hands each op to `register`, in the manifest's order. No module is run until the whole file is well formed. */
export function readManifest(path: string, library: Library, register: (op: AnyOp, override: boolean) => void): void {
  const file = new YamlFile(path);
  const names = new Set<string>();
  for (const { at, entry } of entriesOf(file)) {
    if (names.has(entry.name))
      throw file.error([...at, 'name'], `${show(entry.name)} is listed twice. Keep one.`, 'DUPLICATE_OP');
    names.add(entry.name);
    const reader = new EntryReader(file, at, library);
    const op = reader.op(entry);
    reader.located(['name'], () => register(op, entry.override === true));
  }
}
