import { expect } from 'vitest';
import { createRuntime, type DType, type Layout, type Tensor } from '../../../src/index.js';

export const sw = createRuntime({ threads: 1 });
export const mesh = sw.mesh({ a: 2, b: 2 });

/** Layouts for a tensor with at least two dims. */
export const LAYOUTS = [undefined, mesh.layout('a'), mesh.layout(null, ['b', 'a']), mesh.layout('b', 'a')];

/** 0, 1, 2 and so on. */
export function counting(shape: number[], layout?: Layout, dtype: DType = 'float32') {
  const length = shape.reduce((a, b) => a * b, 1);
  return sw.tensor(
    Array.from({ length }, (_, i) => i),
    { shape, dtype, layout },
  );
}

export const longs = (data: Parameters<typeof sw.tensor>[0], layout?: Layout) =>
  sw.tensor(data, { dtype: 'int64', layout });

export const flat = (x: Tensor) => [...x.data()].map(Number);

/** The collectives of a call that carry data. */
export const moved = (body: () => unknown) => sw.trace(body).collectives.filter(({ kind }) => kind !== 'vote');

export const kinds = (body: () => unknown) => moved(body).map(({ kind }) => kind);

export function expectRefusal(body: () => unknown, code: string, message: RegExp) {
  expect(body).toThrow(expect.objectContaining({ code, message: expect.stringMatching(message) }));
}
