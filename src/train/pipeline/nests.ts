/** What modules pass each other: a tensor, or lists and plain objects with tensors in them. */
import { isPlainObject } from '../../core/entry.js';
import { Tensor } from '../../core/tensor.js';

/** The same nest with each tensor replaced. `index` counts them in the order of {@link tensorsIn}. */
export function mapTensors<Nest>(nest: Nest, replace: (tensor: Tensor, index: number) => Tensor): Nest {
  let count = 0;
  const visit = (value: unknown): unknown => {
    if (value instanceof Tensor) return replace(value, count++);
    if (Array.isArray(value)) return value.map(visit);
    if (!isPlainObject(value)) return value;
    return Object.fromEntries(Object.entries(value).map(([key, item]) => [key, visit(item)]));
  };
  return visit(nest) as Nest;
}

export function tensorsIn(nest: unknown): Tensor[] {
  const found: Tensor[] = [];
  mapTensors(nest, (tensor) => (found.push(tensor), tensor));
  return found;
}
