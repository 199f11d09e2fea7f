/** The public API, read from the built declarations: each export, and each type that the exports mention. */
import { fileURLToPath } from 'node:url';
import ts from 'typescript';

/** One declaration, or one member of a class, an interface or a namespace. */
export interface Item {
  readonly signature: string;
  /** The first paragraph of its TSDoc. */
  readonly summary: string;
}

export interface Declared extends Item {
  readonly name: string;
  /** The entry point that exports it, if any does. */
  readonly entry: string | undefined;
  readonly members: readonly Item[];
}

const DIST = fileURLToPath(new URL('../dist/', import.meta.url));
const ENTRIES = { shardwise: 'index', 'shardwise/train': 'train/index', 'shardwise/testing': 'testing/index' };
/** The ops' functions and methods, which have a page and lines of their own. */
const OPS = `${DIST}api.d.ts`;

/** Programs only pass these on, so their members may change in any release. */
const OPAQUE = ['Device', 'Dispatcher', 'Storage'];

const printer = ts.createPrinter({ removeComments: true });

function print(node: ts.Node): string {
  return printer
    .printNode(ts.EmitHint.Unspecified, node, node.getSourceFile())
    .replace(/import\("[^"]+"\)\./g, '')
    .replace(/\s+/g, ' ')
    .replace(/^(export )?(declare )?|;$/g, '');
}

function summaryOf(node: ts.Node): string {
  const comment = ts.getJSDocCommentsAndTags(node).findLast(ts.isJSDoc)?.comment;
  return (ts.getTextOfJSDocComment(comment) ?? '')
    .split('\n\n')[0]
    .replace(/\s+/g, ' ')
    .replace(/\{@link (\S+?) ?\}/g, '`$1`');
}

function isPublic(member: ts.ClassElement | ts.TypeElement): boolean {
  const hidden = ts.getCombinedModifierFlags(member as ts.Declaration) & ts.ModifierFlags.Private;
  return !hidden && !(member.name && ts.isPrivateIdentifier(member.name));
}

/** Base classes that no entry point exports are no part of the API, but what they pass down is. */
function describe(node: ts.Declaration, hiddenBase: ts.ClassDeclaration | undefined): Omit<Declared, 'name' | 'entry'> {
  const item = (each: ts.Node): Item => ({ signature: print(each), summary: summaryOf(each) });
  if (ts.isClassDeclaration(node) || ts.isInterfaceDeclaration(node)) {
    if (OPAQUE.includes(node.name!.text))
      return { signature: `opaque ${node.name!.text}`, summary: summaryOf(node), members: [] };
    const members = [...node.members, ...(hiddenBase?.members ?? [])].filter(isPublic).map(item);
    const kind = ts.isClassDeclaration(node)
      ? `${print(node).startsWith('abstract') ? 'abstract ' : ''}class`
      : 'interface';
    const parameters = node.typeParameters ? `<${node.typeParameters.map(print).join(', ')}>` : '';
    const bases = (node.heritageClauses ?? []).filter(({ token }) => !hiddenBase || token !== ts.SyntaxKind.ExtendsKeyword).map((clause) => ` ${print(clause).trim()}`).join('');
    return { signature: `${kind} ${node.name!.text}${parameters}${bases}`, summary: summaryOf(node), members };
  }
  return { ...item(ts.isVariableDeclaration(node) ? node.parent.parent : node), members: [] };
}

export function readSurface(): Declared[] {
  const files = Object.values(ENTRIES).map((name) => `${DIST}${name}.d.ts`);
  const program = ts.createProgram(files, { module: ts.ModuleKind.NodeNext, types: [], lib: ['lib.es5.d.ts'] });
  const checker = program.getTypeChecker();
  const resolved = (symbol: ts.Symbol): ts.Symbol =>
    symbol.flags & ts.SymbolFlags.Alias ? checker.getAliasedSymbol(symbol) : symbol;
  const declarationsOf = (symbol: ts.Symbol): ts.Declaration[] =>
    (symbol.declarations ?? []).filter(
      (node) => node.getSourceFile().fileName.startsWith(DIST) && node.getSourceFile().fileName !== OPS,
    );

  const found: Declared[] = [];
  const seen = new Set<ts.Node>();
  const mentioned: ts.Symbol[] = [];
  const follow = (node: ts.Node): void => {
    const symbol = ts.isIdentifier(node) ? checker.getSymbolAtLocation(node) : undefined;
    const kinds =
      ts.SymbolFlags.Class | ts.SymbolFlags.Interface | ts.SymbolFlags.TypeAlias | ts.SymbolFlags.BlockScopedVariable;
    if (symbol && resolved(symbol).flags & kinds) mentioned.push(resolved(symbol));
    ts.forEachChild(node, follow);
  };
  const exportsOf = (file: string): ts.Symbol[] =>
    checker.getExportsOfModule(checker.getSymbolAtLocation(program.getSourceFile(file)!)!);
  const exported = new Set(files.flatMap(exportsOf).map(resolved));
  const hiddenBaseOf = (node: ts.Declaration): ts.ClassDeclaration | undefined => {
    const clause = ts.isClassDeclaration(node) ? node.heritageClauses?.[0] : undefined;
    const named = clause?.token === ts.SyntaxKind.ExtendsKeyword && checker.getSymbolAtLocation(clause.types[0].expression);
    return named && !exported.has(resolved(named)) ? declarationsOf(resolved(named)).find(ts.isClassDeclaration) : undefined;
  };
  const add = (symbol: ts.Symbol, name: string, entry: string | undefined): void => {
    for (const node of declarationsOf(symbol)) {
      if (ts.isSourceFile(node)) {
        for (const inner of checker.getExportsOfModule(symbol)) add(resolved(inner), `${name}.${inner.name}`, entry);
      } else if (entry || !seen.has(node)) {
        seen.add(node);
        const base = hiddenBaseOf(node);
        if (base) seen.add(base);
        if (entry || !OPAQUE.includes(name)) found.push({ name, entry, ...describe(node, base) });
        if (!OPAQUE.includes(name)) for (const each of base ? [node, base] : [node]) follow(each);
      }
    }
  };
  Object.keys(ENTRIES).forEach((entry, i) => {
    for (const symbol of exportsOf(files[i])) add(resolved(symbol), symbol.name, entry);
  });
  for (const symbol of mentioned) add(symbol, symbol.name, undefined);
  return found.sort(
    (a, b) => Number(a.name.toLowerCase() > b.name.toLowerCase()) - Number(a.name.toLowerCase() < b.name.toLowerCase()),
  );
}
