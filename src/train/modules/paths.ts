/** The dotted names of all that lies below a module. */
import type { Tensor } from '../../core/tensor.js';
import { fieldsOf, isModule, joinPath, tensorFieldsOf, type Field } from './fields.js';

/**
 * Every path to a module, parents first, but for those that lead back to an ancestor. Maps, sets and instances are often
 * indexes or shared contexts, so a path through one counts only for a module that has no other.
 */
export function modulePaths<Module extends object>(root: Module): [string, Module][] {
  const found: [string, Module][] = [];
  const children = new Map<Module, Field<Module>[]>();
  const claim = (module: Module): void => {
    if (children.has(module)) return;
    const own = fieldsOf(module).filter((field): field is Field<Module> => isModule(field.value));
    children.set(module, own);
    for (const { value, indirect } of own) if (!indirect) claim(value);
  };
  const visit = (path: string, module: Module, ancestors: readonly Module[]): void => {
    if (ancestors.includes(module)) return;
    claim(module);
    found.push([path, module]);
    for (const { name, value, indirect } of children.get(module)!)
      if (!indirect || !children.has(value)) visit(joinPath(path, name), value, [...ancestors, module]);
  };
  visit('', root, []);
  return found;
}

/** Every path to a parameter or buffer, under the same rule. */
export function tensorPaths(root: object): [string, Tensor][] {
  const fields = modulePaths(root).flatMap(([path, module]) =>
    tensorFieldsOf(module).map((field) => ({ ...field, name: joinPath(path, field.name) })),
  );
  const named = new Set(fields.flatMap(({ value, indirect }) => (indirect ? [] : value)));
  return fields
    .filter(({ value, indirect }) => !indirect || (!named.has(value) && named.add(value)))
    .map(({ name, value }) => [name, value]);
}
