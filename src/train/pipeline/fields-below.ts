import { Tensor } from '../../core/tensor.js';
import { fieldsOf, joinPath, type Field } from '../modules/fields.js';
import type { Module } from '../modules/module.js';

/** Where a module and those below it now keep tensors, be they parameters or what a wrapper put in their place. */
export function fieldsBelow(root: Module): Field<Tensor>[] {
  return root.namedModules().flatMap(([path, module]) =>
    fieldsOf(module)
      .filter((field): field is Field<Tensor> => field.value instanceof Tensor)
      .map((field) => ({ ...field, name: joinPath(path, field.name) })),
  );
}
