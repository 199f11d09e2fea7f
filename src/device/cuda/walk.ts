/** How a kernel finds the elements of its operands. `native/cuda/kernels/support/walk.h` reads it. */
import { ShardwiseError, show } from '../../errors.js';
import type { Geometry } from '../../layout/geometry.js';
import { sizeOf, type Shape } from '../../layout/shape.js';

type Strides = readonly number[];

/** Refuses the arguments of a launch. */
export function requireThat(holds: boolean, requirement: string): asserts holds {
  if (!holds) throw new ShardwiseError('KERNEL', `a CUDA kernel refused its arguments: ${requirement}.`);
}

/** An array's strides along the dims of a shape that it broadcasts to. With `skipped`, that dim may have any length. */
export function stridesIn(array: Geometry, shape: Shape, skipped: number = -1): number[] {
  const added = shape.length - array.shape.length;
  requireThat(added >= 0, 'an array has too many dims to broadcast');
  return shape.map((length, d) => {
    if (d < added || d === skipped || array.shape[d - added] === 1) return 0;
    if (array.shape[d - added] !== length)
      requireThat(false, `${show(array.shape)} does not broadcast to ${show(shape)}`);
    return array.strides[d - added];
  });
}

/** A shape with one list of strides per operand, in as few dims as all of them allow. It has at least one dim. */
export class Walk {
  readonly size: number;
  readonly shape: number[] = [];
  /** Per dim, one per operand. */
  readonly strides: number[][] = [];

  private constructor(shape: Shape, operands: readonly Strides[], order: readonly number[]) {
    this.size = sizeOf(shape);
    for (const d of order) {
      if (shape[d] === 1) continue;
      const steps = operands.map((strides) => strides[d]);
      const last = this.shape.length - 1;
      const merges = last >= 0 && steps.every((step, k) => this.strides[last][k] === step * shape[d]);
      const at = merges ? last : last + 1;
      this.shape[at] = merges ? this.shape[last] * shape[d] : shape[d];
      this.strides[at] = steps;
    }
    if (this.shape.length > 0) return;
    this.shape.push(1);
    this.strides.push(operands.map(() => 0));
  }

  /** An index is a row-major position in `shape`. */
  static inOrder(shape: Shape, operands: readonly Strides[]): Walk {
    return new Walk(shape, operands, [...shape.keys()]);
  }

  /** Indices follow the first operand's memory, so that neighbouring threads touch neighbouring elements of it. */
  static along(shape: Shape, operands: readonly Strides[]): Walk {
    const [lead] = operands;
    const order = [...shape.keys()].sort((a, b) => Math.abs(lead[b]) - Math.abs(lead[a]));
    return new Walk(shape, operands, order);
  }

  /** Over the elements of the first array, to which the others broadcast. */
  static over(...arrays: readonly Geometry[]): Walk {
    const { shape } = arrays[0];
    const operands = arrays.map((array) => stridesIn(array, shape));
    return Walk.along(shape, operands);
  }

  /** Over the first element of each row along `dim` of the first array. The others may have any length there. */
  static overRows(dim: number, ...arrays: readonly Geometry[]): Walk {
    requireThat(dim >= 0 && dim < arrays[0].shape.length, 'a dim is out of range');
    const shape = arrays[0].shape.with(dim, 1);
    const operands = arrays.map((array) => stridesIn(array, shape, dim));
    return Walk.along(shape, operands);
  }

  /** The operands' strides along the last dim. */
  get steps(): readonly number[] {
    return this.strides[this.strides.length - 1];
  }
}
