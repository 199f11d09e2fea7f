/** Launches kernels that draw from a random stream. See `native/cuda/kernels/support/draw.h`. */
import type { Shape } from '../../layout/shape.js';
import type { KernelScalar } from '../kernels.js';
import type { Parameter, Stream } from './launch.js';
import { requireThat, Rows, Walk } from './walk.js';

export interface Draws {
  readonly shape: Shape;
  /** The seed, the offset in the stream, the global position of the first element, and the global strides. */
  readonly place: readonly KernelScalar[];
  /** Those of two arrays. */
  readonly strides: readonly [readonly number[], readonly number[]];
  /** The elements that one block of the stream serves. */
  readonly perBlock: number;
}

/** The kernel's first parameter is its `Draws`. */
export function runDraws(stream: Stream, file: string, kernel: string, draws: Draws, ...parameters: Parameter[]): void {
  const [seed, offset, first, ...global] = draws.place;
  requireThat(global.length >= draws.shape.length, 'a stride is missing');
  const walk = Walk.along(draws.shape, [global.map(Number), ...draws.strides]);
  const rows = Rows.ending(walk);
  const threads = rows.steps[0] === 1 ? rows.starts.size * Math.ceil(rows.length / draws.perBlock) : walk.size;
  stream.run(file, kernel, stream.gridFor(threads), seed, offset, first, rows, ...parameters);
}
