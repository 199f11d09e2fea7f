/** Meshes, layouts, inputs and attributes as they are typed on a command line, with no character that needs quotes. */
import { checkDType, type Scalar } from '../dtype.js';
import { ShardwiseError, show } from '../errors.js';
import type { Layout, ReduceOp } from '../layout/layout.js';
import { Mesh } from '../layout/mesh.js';
import { Spec } from '../layout/spec.js';

function refuse(what: string, text: string, example: string): never {
  throw new ShardwiseError('INVALID_ARGUMENT', `${what} is ${show(text)}. Write it as ${example}.`);
}

const split = (text: string, separator: string): string[] => text.split(separator).map((part) => part.trim());

export function parseMesh(text: string): Mesh {
  const axes = split(text, ',').map((axis) => /^(\w+) *[=:] *(\d+)$/.exec(axis) ?? refuse('--mesh', text, 'dp=2,mp=4'));
  const sizes = Object.fromEntries(axes.map(([, name, size]) => [name, Number(size)]));
  if (Object.keys(sizes).length < axes.length) refuse('--mesh', text, 'dp=2,mp=4, with each axis once');
  return Mesh.of(sizes);
}

export function parseLayout(text: string, mesh: Mesh): Layout {
  const [, list, op, pending] =
    /^([^/]*)(?:\/(\w+):([^/]+))?$/.exec(text) ?? refuse('a layout', text, 'dp,null or dp+mp or null/sum:mp');
  const dims = list === '' ? [] : split(list, ',').map((dim) => split(dim, ':'));
  const layout = dims.reduce(
    (cut, [, ...cuts], d) => (cuts.length > 0 ? cut.withCuts(d, cuts.map(Number)) : cut),
    mesh.layout(...dims.map(([axes]) => (['null', '-', ''].includes(axes) ? null : split(axes, '+')))),
  );
  return op ? layout.withPartial(op as ReduceOp, split(pending, '+')) : layout;
}

/** JSON where it is that, a number such as Infinity, and otherwise a word. */
function parseValue(text: string): unknown {
  try {
    return JSON.parse(text);
  } catch {
    return text === 'NaN' || (text.trim() !== '' && !Number.isNaN(Number(text))) ? Number(text) : text;
  }
}

/** An input without a layout is replicated. */
export function parseInput(text: string, mesh: Mesh): Spec | Scalar | null {
  if (text === 'null') return null;
  if (text.startsWith('value:')) {
    const value = parseValue(text.slice('value:'.length));
    return typeof value === 'number' || typeof value === 'boolean' ? value : refuse('an input', text, 'value:2.5');
  }
  const [, dtype = 'float32', shape, layout = ''] =
    /^(?:(\w+):)?(scalar|\d+(?:x\d+)*)(?:@(.*))?$/.exec(text) ??
    refuse('an input', text, '64x128@dp,null or int64:7 or value:2.5');
  const lengths = shape === 'scalar' ? [] : shape.split('x').map(Number);
  return Spec.of(lengths, checkDType(dtype), parseLayout(layout, mesh));
}

export function parseAttrs(texts: readonly string[]): Record<string, unknown> {
  const pairs = texts.map((text) => /^(\w+)=(.*)$/s.exec(text) ?? refuse('--attr', text, 'dim=0'));
  return Object.fromEntries(pairs.map(([, name, value]) => [name, parseValue(value)]));
}
