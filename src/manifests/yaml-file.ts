/** Reads a YAML file within limits, and remembers the line of each value. */
import { isUtf8 } from 'node:buffer';
import { readFileSync, statSync } from 'node:fs';
import { createRequire } from 'node:module';
import type * as Yaml from 'yaml';
import { ShardwiseError, show, type ErrorCode } from '../errors.js';
import { MAX_MANIFEST_ALIASES, MAX_MANIFEST_BYTES, MAX_MANIFEST_DEPTH, MAX_MANIFEST_VALUES } from '../limits.js';

/** The keys and indices that lead to a value. */
export type Path = readonly PropertyKey[];

const SYNTAX_REMEDIES: Partial<Record<Yaml.ErrorCode, string>> = {
  TAB_AS_INDENT: 'Indent with spaces',
  MULTIPLE_DOCS: 'Put all ops in one list, and take out the second ---',
  BAD_DQ_ESCAPE: 'Write paths with /, or in single quotes',
  TAG_RESOLVE_FAILED: 'Take out the tag, or put the text in quotes',
  RESOURCE_EXHAUSTION: 'Nest it less deeply',
};

/** Another encoding cannot be told from the bytes for sure, and a wrong guess would garble the text in silence. */
function textOf(path: string): string {
  const bytes = readFileSync(path);
  // UTF-16 without its mark is valid UTF-8, with zeros.
  if (isUtf8(bytes) && !bytes.includes(0)) return new TextDecoder().decode(bytes);
  throw new ShardwiseError(
    'PLUGIN_LOAD',
    `${path} is not in UTF-8. Save it as UTF-8: choose that under Encoding in your editor's Save As, ` +
      'or give PowerShell -Encoding utf8.',
  );
}

export class YamlFile {
  readonly value: unknown;
  // Required here, so that a program without a manifest does not pay for loading the parser.
  readonly #yaml = createRequire(import.meta.url)('yaml') as typeof Yaml;
  readonly #lines = new this.#yaml.LineCounter();
  readonly #text: string;
  readonly #root: unknown;
  readonly #anchors = new Map<string, Yaml.Node>();
  readonly #targets = new Map<unknown, Yaml.Node>();
  readonly #sizes = new Map<unknown, number>();

  constructor(readonly path: string) {
    const { size } = statSync(path);
    if (size > MAX_MANIFEST_BYTES) {
      throw new ShardwiseError(
        'TOO_LARGE',
        `${path} has ${size} bytes, and a manifest has at most ${MAX_MANIFEST_BYTES}. Split it into several.`,
      );
    }
    this.#text = textOf(path).replace(/\r\n?/g, '\n');
    const document = this.#yaml.parseDocument(this.#text, {
      lineCounter: this.#lines,
      merge: true,
      prettyErrors: false,
      // The parser's own check takes quadratic time.
      uniqueKeys: false,
    });
    const [fault] = [...document.errors, ...document.warnings];
    if (fault) {
      const remedy = SYNTAX_REMEDIES[fault.code] ?? 'Check the indentation, colons, quotes and brackets up to here';
      throw this.#errorAt(fault.pos[0], `this is not valid YAML (${fault.message.split(';')[0]}). ${remedy}.`);
    }
    this.#root = document.contents;
    this.#measure(this.#root, 0);
    this.value = document.toJS({ maxAliasCount: -1 });
  }

  /** An error that points at a value, or at the nearest thing around it if it is missing. */
  error(path: Path, advice: string, code?: ErrorCode, cause?: unknown): ShardwiseError {
    let [node, place] = [this.#root, this.#root];
    for (const key of path) {
      const child = this.#child(node, key);
      if (!child) break;
      [place, node] = child;
    }
    return this.#errorAt(this.#startOf(place), advice, code, cause);
  }

  /** Where a key or an item is written, and its value. Follows aliases and merges. */
  #child(parent: unknown, key: PropertyKey): [place: unknown, value: unknown] | undefined {
    const { isMap, isSeq } = this.#yaml;
    const node = this.#targets.get(parent) ?? parent;
    if (isSeq(node)) return typeof key === 'number' ? [node.items[key], node.items[key]] : undefined;
    if (!isMap(node)) return undefined;
    const own = node.items.find((pair) => this.#keyOf(pair) === key);
    if (own) return [own.key, own.value];
    return node.items
      .flatMap((pair) => (this.#keyOf(pair) === '<<' ? this.#merged(pair) : []))
      .map((source) => this.#child(source, key))
      .find(Boolean);
  }

  #keyOf({ key }: Yaml.Pair): string {
    return this.#yaml.isScalar(key) ? String(key.source ?? key.value) : String(key);
  }

  #merged({ value }: Yaml.Pair): unknown[] {
    const source = this.#targets.get(value) ?? value;
    return (this.#yaml.isSeq(source) ? source.items : [source]).map((item) => this.#targets.get(item) ?? item);
  }

  /** How many values a node stands for once its aliases are expanded. It expands none, so a bomb is refused at once. */
  #measure(node: unknown, depth: number): number {
    const { isAlias, isCollection, isNode, isPair } = this.#yaml;
    if (isAlias(node)) return this.#follow(node);
    if (isPair(node)) return this.#measure(node.key, depth) + this.#measure(node.value, depth);
    if (!isNode(node)) return 1;
    if (depth > MAX_MANIFEST_DEPTH)
      this.#refuse(node, `this is nested more than ${MAX_MANIFEST_DEPTH} deep. Flatten it.`, 'TOO_LARGE');
    if (node.anchor) this.#anchors.set(node.anchor, node);
    let size = 1;
    const keys = new Set<string>();
    for (const item of isCollection(node) ? node.items : []) {
      size += this.#measure(item, depth + 1);
      if (isPair(item)) this.#checkKey(item, keys);
      if (size <= MAX_MANIFEST_VALUES) continue;
      this.#refuse(node, `this expands to more than ${MAX_MANIFEST_VALUES} values. Use fewer aliases.`, 'TOO_LARGE');
    }
    this.#sizes.set(node, size);
    return size;
  }

  #checkKey(pair: Yaml.Pair, seen: Set<string>): void {
    const key = this.#keyOf(pair);
    if (key === '<<' && !this.#merged(pair).every((source) => this.#yaml.isMap(source)))
      this.#refuse(pair.key, 'only keys with values can be merged. Give << an alias of a mapping.');
    if (key !== '<<' && seen.has(key))
      this.#refuse(pair.key, `${show(key)} is given twice. Keep one, and start each op with "- ".`);
    seen.add(key);
  }

  #follow(alias: Yaml.Alias): number {
    const target = this.#anchors.get(alias.source);
    if (!target) this.#refuse(alias, `there is no anchor &${alias.source} above this alias. Define it first.`);
    if (!this.#sizes.has(target)) this.#refuse(alias, `*${alias.source} is inside its own anchor. Move it out.`);
    if (this.#targets.set(alias, target).size > MAX_MANIFEST_ALIASES)
      this.#refuse(alias, `there are more than ${MAX_MANIFEST_ALIASES} aliases. Split the manifest.`, 'TOO_LARGE');
    return this.#sizes.get(target)!;
  }

  #startOf(node: unknown): number {
    return (this.#yaml.isNode(node) && node.range?.[0]) || 0;
  }

  #refuse(node: unknown, advice: string, code?: ErrorCode): never {
    throw this.#errorAt(this.#startOf(node), advice, code);
  }

  #errorAt(offset: number, advice: string, code: ErrorCode = 'PLUGIN_LOAD', cause?: unknown): ShardwiseError {
    const { line, col } = this.#lines.linePos(offset);
    // Text copied from a web page has these, and nothing shows the difference.
    const hint = this.#text.split('\n')[line - 1]?.includes('\u00a0')
      ? ' The line has no-break spaces: type plain ones.'
      : '';
    return new ShardwiseError(
      code,
      `${this.path}:${line}:${col}: ${advice}${hint}`,
      cause === undefined ? {} : { cause },
    );
  }
}
