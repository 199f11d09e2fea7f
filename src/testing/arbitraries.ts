/** The checker's own generators as fast-check arbitraries, for properties of your own. */
import fc from 'fast-check';
import type { DTypeKind, SampleTensor, ShapeOptions, TensorOptions } from '../core/draw.js';
import type { Tensor } from '../core/tensor.js';
import type { DType } from '../dtype.js';
import type { Layout } from '../layout/layout.js';
import type { Mesh } from '../layout/mesh.js';
import type { Shape } from '../layout/shape.js';
import type { Runtime } from '../runtime/runtime.js';
import { drawCuts, drawLayout, drawMesh, drawStriding } from './arrangement.js';
import { held } from './case.js';
import { Choices, STRAND, type Strands } from './choices.js';
import { place } from './place.js';
import { Sampler } from './sampler.js';
import { lowered } from './shrink.js';

/** Generates from choices, and shrinks by lowering them. */
class Chosen<T> extends fc.Arbitrary<T> {
  constructor(private readonly build: (choices: Choices) => T) {
    super();
  }

  generate(random: fc.Random): fc.Value<T> {
    return this.#valueOf(new Choices([], () => random.nextInt(0, 2 ** 30 - 1) / 2 ** 30));
  }

  canShrinkWithoutContext(_value: unknown): _value is T {
    return false;
  }

  shrink(_value: T, context: unknown): fc.Stream<fc.Value<T>> {
    const strands = (context ?? []) as Strands;
    const candidates = strands.flatMap((strand, i) =>
      [...lowered(strand ?? [])].map((lower) => strands.with(i, lower)),
    );
    return fc.Stream.of(...candidates).map((each) => this.#valueOf(new Choices(each)));
  }

  #valueOf(choices: Choices): fc.Value<T> {
    return new fc.Value(this.build(choices), choices.made);
  }
}

/** Axis sizes for `sw.mesh`: of exactly `ranks` ranks, as under MPI, or else of up to 8. */
export function meshes(ranks?: number): fc.Arbitrary<Record<string, number>> {
  const all = new Chosen((choices) => drawMesh(choices.strand(STRAND.mesh), ranks));
  return all.filter(({ size }) => size === (ranks ?? size)).map(({ shape }) => ({ ...shape }));
}

/** Small shapes, now and then without dims or elements. */
export function shapes(options?: ShapeOptions): fc.Arbitrary<number[]> {
  return new Chosen((choices) => new Sampler(choices, 'wild').shape(options));
}

/** The dtypes of a family; all by default. */
export function dtypes(kind?: DTypeKind): fc.Arbitrary<DType> {
  return new Chosen((choices) => new Sampler(choices, 'wild').dtype(kind));
}

/** Cuts of a dim into `parts` shards, which may be uneven or empty. */
export function cuts(length: number, parts: number): fc.Arbitrary<number[]> {
  return new Chosen((choices) => drawCuts(choices.strand(STRAND.mesh), length, parts));
}

/** Layouts for a shape: with several axes on a dim and chosen cuts, and with `partial` sometimes a pending reduction. */
export function layouts(
  mesh: Mesh,
  shape: Shape,
  { partial = false }: { readonly partial?: boolean } = {},
): fc.Arbitrary<Layout> {
  return new Chosen((choices) =>
    drawLayout(choices.strand(STRAND.mesh), mesh, shape, { partial: partial ? 0.3 : 0, cuts: 0.4 }),
  );
}

/** Plain tensors whose values have ties, NaN, infinities and extremes, at times in a single element. */
export function tensors(options?: TensorOptions): fc.Arbitrary<SampleTensor> {
  return new Chosen((choices) => new Sampler(choices, 'wild').tensor(options));
}

/** One value twice. */
export interface Input {
  readonly standalone: Tensor;
  readonly sharded: Tensor;
}

function placed(
  sw: Runtime,
  mesh: Mesh,
  options: TensorOptions | undefined,
  partial: number,
  strided: number,
): fc.Arbitrary<Input> {
  return new Chosen((choices) => {
    const sample = held(sw, new Sampler(choices, partial > 0 ? 'tame' : 'wild').tensor(options));
    const chooser = choices.strand(STRAND.placement(0));
    const layout = drawLayout(chooser, mesh, sample.shape, { partial, cuts: 0.4 });
    const striding = drawStriding(chooser, sample.shape.length, strided);
    return {
      standalone: place(sw, sample, { striding }).tensor,
      sharded: place(sw, sample, { layout, striding }).tensor,
    };
  });
}

/** Tensors on a mesh, in any layout. */
export function inputs(sw: Runtime, mesh: Mesh, options?: TensorOptions): fc.Arbitrary<Input> {
  return placed(sw, mesh, options, 0, 0);
}

/** Tensors with a pending sum, max or min, whose terms give exactly the standalone value. */
export function partialInputs(sw: Runtime, mesh: Mesh, options?: TensorOptions): fc.Arbitrary<Input> {
  return placed(sw, mesh, options, 0.7, 0).filter(({ sharded }) => sharded.layout.partial !== undefined);
}

/** Views whose dims lie in another order, or whose elements have gaps between them. */
export function stridedInputs(sw: Runtime, mesh: Mesh, options?: TensorOptions): fc.Arbitrary<Input> {
  return placed(sw, mesh, options, 0, 1).filter(({ sharded }) => !sharded.isContiguous());
}
