/** What modules pass each other: a tensor, or lists and plain objects with tensors in them. */
import { Tensor } from '../../core/tensor.js';
import { checkListLength, isPlainObject, ShardwiseError } from '../../errors.js';
import { MAX_VALUE_DEPTH } from '../../limits.js';

/** The same nest with each tensor replaced. `index` counts them in the order of {@link tensorsIn}. */
export function mapTensors<Nest>(nest: Nest, replace: (tensor: Tensor, index: number) => Tensor): Nest {
  let count = 0;
  const visit = (value: unknown, depth: number): unknown => {
    if (value instanceof Tensor) return replace(value, count++);
    if (depth > MAX_VALUE_DEPTH) {
      throw new ShardwiseError(
        'TOO_LARGE',
        `a list or object of tensors contains itself, or nests over ${MAX_VALUE_DEPTH} deep. Pass a flatter one.`,
      );
    }
    if (Array.isArray(value)) return checkListLength('an argument', value).map((item) => visit(item, depth + 1));
    if (!isPlainObject(value)) return value;
    return Object.fromEntries(Object.entries(value).map(([key, item]) => [key, visit(item, depth + 1)]));
  };
  return visit(nest, 0) as Nest;
}

export function tensorsIn(nest: unknown): Tensor[] {
  const found: Tensor[] = [];
  mapTensors(nest, (tensor) => (found.push(tensor), tensor));
  return found;
}
