import { Tensor } from './tensor.js';

/** The tensors in lists, maps, sets and the fields of any objects, at any depth. It calls no getter. */
export function tensorsWithin(value: unknown, opaque: (holder: object) => boolean): Tensor[] {
  const seen = new Set<object>();
  const visit = (item: unknown): void => {
    if (typeof item === 'object' && item !== null && !ArrayBuffer.isView(item) && !opaque(item)) seen.add(item);
  };
  visit(value);
  for (const holder of seen) {
    if (holder instanceof Tensor) continue;
    if (holder instanceof Map) for (const entry of holder) entry.forEach(visit);
    if (holder instanceof Set || Array.isArray(holder)) holder.forEach(visit);
    else for (const { value: field } of Object.values(Object.getOwnPropertyDescriptors(holder))) visit(field);
  }
  return [...seen].filter((item) => item instanceof Tensor);
}
