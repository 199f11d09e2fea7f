import { contiguousStrides, ravel, type Placement, type Site } from '../../kit.js';

/** A shard's place in the call's stream, as the last scalars of a kernel. `native/kernels/support/draw.h` reads them. */
export function placeOf(
  { random }: Pick<Site, 'random'>,
  { offset, globalShape }: Pick<Placement, 'offset' | 'globalShape'>,
): [seed: bigint, offset: bigint, first: number, ...strides: number[]] {
  return [random.seed, random.offset, ravel(offset, globalShape), ...contiguousStrides(globalShape)];
}
