import type { Shape } from './shape.js';

/** A block of a tensor, in global indices. */
export interface Box {
  readonly offset: readonly number[];
  readonly shape: Shape;
}

/** The common part, which may have no elements. */
export function intersect(a: Box, b: Box): Box {
  const offset = a.offset.map((start, d) => Math.max(start, b.offset[d]));
  const shape = offset.map((start, d) =>
    Math.max(0, Math.min(a.offset[d] + a.shape[d], b.offset[d] + b.shape[d]) - start),
  );
  return { offset, shape };
}
