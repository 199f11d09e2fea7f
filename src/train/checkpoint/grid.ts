/** The distinct boxes of a tensor always form a grid, so its cuts describe them, with no gap or overlap to check for. */
import type { Box } from '../../layout/box.js';
import type { Cuts } from '../../layout/cuts.js';
import { ravel, sizeOf, unravel, type Shape } from '../../layout/shape.js';
import type { Spec } from '../../layout/spec.js';

/** Per dim, cuts that rise strictly from 0 to its length. The boxes are numbered in row-major order. */
export type Grid = readonly Cuts[];

export function gridOf({ dims }: Spec): Grid {
  return dims.map(({ cuts }) => [...new Set(cuts)]);
}

export function shapeOf(grid: Grid): Shape {
  return grid.map((cuts) => cuts[cuts.length - 1]);
}

function countsOf(grid: Grid): Shape {
  return grid.map((cuts) => cuts.length - 1);
}

export function boxCount(grid: Grid): number {
  return sizeOf(countsOf(grid));
}

export function boxAt(grid: Grid, number: number): Box {
  const cell = unravel(number, countsOf(grid));
  return { offset: cell.map((i, d) => grid[d][i]), shape: cell.map((i, d) => grid[d][i + 1] - grid[d][i]) };
}

/** The numbers of the grid's boxes that share elements with `box`. */
export function boxesMeeting(grid: Grid, { offset, shape }: Box): number[] {
  if (sizeOf(shape) === 0) return [];
  const first = grid.map((cuts, d) => cuts.findIndex((cut) => cut > offset[d]) - 1);
  const counts = grid.map((cuts, d) => cuts.findIndex((cut) => cut >= offset[d] + shape[d]) - first[d]);
  return Array.from({ length: sizeOf(counts) }, (_, i) =>
    ravel(
      unravel(i, counts).map((step, d) => first[d] + step),
      countsOf(grid),
    ),
  );
}

/** A box's name in its file. */
export function boxName(tensor: number, box: number): string {
  return `${tensor}.${box}`;
}
