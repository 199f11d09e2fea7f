/** Sample inputs that the indexing ops share. */
import type { Draw, SampleTensor, Shape } from '../../kit.js';

/** Indices into a dim of this length, of which now and then one is out of range. */
export function drawIndex(draw: Draw, shape: Shape, length: number, least: number = 0): SampleTensor {
  const max = draw.int(0, 19) === 19 ? length : Math.max(length - 1, 0);
  return draw.tensor({ shape, dtype: draw.pick(['int64', 'int32']), min: least + 0, max });
}

/** A tensor that is seldom empty, and one of its dims. */
export function drawTarget(draw: Draw): { input: SampleTensor; dim: number; at: number; length: number } {
  const input = draw.tensor({
    shape: { minDims: draw.int(0, 7) === 7 ? 0 : 1, minLength: draw.int(0, 7) === 7 ? 0 : 1 },
  });
  const dim = draw.dim(input.shape.length);
  const at = dim < 0 ? dim + Math.max(input.shape.length, 1) : dim;
  return { input, dim, at, length: input.shape[at] ?? 1 };
}

/** The arguments of `gather`. The index is often shorter than the input in the other dims. */
export function drawElements(draw: Draw): { input: SampleTensor; index: SampleTensor; dim: number } {
  const { input, dim, at, length } = drawTarget(draw);
  const shape = input.shape.map((own, d) => (d === at ? draw.int(0, 7) : draw.bool() ? draw.int(0, own) : own));
  return { input, index: drawIndex(draw, shape, length), dim };
}

/** The arguments of `indexSelect`, and the shape of its result. */
export function drawSlices(draw: Draw): { input: SampleTensor; index: SampleTensor; dim: number; shape: Shape } {
  const { input, dim, at, length } = drawTarget(draw);
  const count = input.shape.length === 0 ? 1 : draw.int(0, 8);
  const index = drawIndex(draw, count === 1 && draw.bool() ? [] : [count], length);
  return { input, index, dim, shape: input.shape.map((own, d) => (d === at ? count : own)) };
}
