/** Lists all that a value holds, under paths that are the same in two runs of one program. */
import { types } from 'node:util';
import { RandomGenerator } from '../../core/random.js';
import { Tensor } from '../../core/tensor.js';
import { isPlainObject, show } from '../../errors.js';
import { Layout } from '../../layout/layout.js';
import { Mesh } from '../../layout/mesh.js';
import { Runtime } from '../../runtime/runtime.js';

/** Anything but a tensor or a number is put into words. */
export type Content = Tensor | number | string;

/** These say how a program is run, and the standalone one has none. */
const isSetting = (value: unknown): boolean =>
  value === undefined || value instanceof Runtime || value instanceof Mesh || value instanceof Layout;

function entriesOf(holder: object): [unknown, unknown][] {
  if (types.isMap(holder)) return [...holder].map(([key, item], i) => [typeof key === 'object' ? i : key, item]);
  if (types.isSet(holder)) return [...[...holder].entries()];
  if (holder instanceof RandomGenerator) return Object.entries(holder.getState());
  return Object.keys(holder).map((key) => [key, Object.getOwnPropertyDescriptor(holder, key)!.value]);
}

function kindOf(holder: object): string {
  if (Array.isArray(holder)) return 'a list';
  return isPlainObject(holder) ? 'an object' : `a ${holder.constructor.name}`;
}

/** Parents come first. `opaque` objects are named and not looked into. */
export function contentsOf(name: string, root: unknown, opaque?: object): Map<string, Content> {
  const found = new Map<string, Content>();
  const paths = new Map<unknown, string>();
  const stack: [string, unknown][] = [[name, root]];
  while (stack.length > 0) {
    const [path, value] = stack.pop()!;
    if (isSetting(value)) continue;
    if (value instanceof Tensor)
      found.set(path, value.disposed ? 'disposed of' : value.isStale ? 'out of date' : value);
    else if (typeof value === 'number') found.set(path, value);
    else if (typeof value === 'string') found.set(path, JSON.stringify(value));
    else if (typeof value !== 'object' || value === null) found.set(path, show(value));
    else if (paths.has(value)) found.set(path, `the same object as ${paths.get(value)}`);
    else {
      paths.set(value, path);
      found.set(path, kindOf(value));
      if (value === opaque) continue;
      for (const [key, item] of entriesOf(value).reverse()) stack.push([`${path}.${String(key)}`, item]);
    }
  }
  return found;
}
