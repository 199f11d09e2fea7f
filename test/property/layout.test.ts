import fc from 'fast-check';
import { expect, test } from 'vitest';
import { createRuntime } from '../../src/index.js';
import { coarsened, defaultCuts } from '../../src/layout/cuts.js';
import { contiguousStrides, permuted, reshaped, type Geometry } from '../../src/layout/geometry.js';
import { routeBetween } from '../../src/layout/route.js';
import { shardedAxes, Spec } from '../../src/layout/spec.js';
import { arbitraries } from '../../src/testing/index.js';
import { positionsIn, positionsOf } from '../../src/testing/place.js';
import { sizeOf } from '../reference/plain.js';
import { count } from '../suites/suite.js';

const SETTINGS = { numRuns: Number(process.env.RUNS ?? 300), seed: Number(process.env.SEED ?? 0) };
const sw = createRuntime();

const layoutsOf = (howMany: number, partial: boolean) =>
  fc
    .tuple(arbitraries.meshes(), arbitraries.shapes({ maxDims: 4 }))
    .chain(([sizes, shape]) =>
      fc
        .array(arbitraries.layouts(sw.mesh(sizes), shape, { partial }), { minLength: howMany, maxLength: howMany })
        .map((layouts) => ({ shape, layouts })),
    );

/** Lengths that multiply to `size`, with the odd 1 among them. */
const shapesOfSize = (size: number) =>
  fc.array(fc.integer({ min: 1, max: 6 }), { maxLength: 4 }).map((wishes) => {
    let rest = size;
    const lengths = wishes.filter((length) => rest % length === 0 && (rest /= length) >= 0);
    return rest === 1 ? lengths : [...lengths, rest];
  });

test('the cuts of an axis are among those of that axis and a minor one', () => {
  const parts = fc.integer({ min: 1, max: 12 });
  const property = fc.property(fc.maxSafeNat(), parts, parts, (length, major, minor) => {
    expect(coarsened(defaultCuts(length, major * minor), major)).toEqual(defaultCuts(length, major));
  });
  fc.assert(property, SETTINGS);
});

test("the ranks' boxes cover each element once per replica", () => {
  const property = fc.property(layoutsOf(1, false), ({ shape, layouts: [layout] }) => {
    const spec = Spec.of(shape, 'float32', layout);
    const holders = count(sizeOf(shape)).fill(0);
    for (const rank of count(spec.mesh.size))
      for (const position of positionsIn(spec.boxOf(rank), shape)) holders[position]++;
    expect(holders).toEqual(holders.map(() => spec.mesh.size / spec.mesh.sizeOf(shardedAxes(spec))));
  });
  fc.assert(property, SETTINGS);
});

test('a route costs what it was priced at', () => {
  const property = fc.property(layoutsOf(2, true), arbitraries.dtypes(), ({ shape, layouts: [from, to] }, dtype) => {
    const x = sw.tensor(new Uint8Array(sizeOf(shape)), { shape, dtype, layout: from });
    const traced = sw.trace(() => x.redistribute(to)).collectives.reduce((sum, { bytes }) => sum + bytes, 0);
    expect(traced).toBe(routeBetween(Spec.of(shape, dtype, from), Spec.of(shape, dtype, to)).bytes);
  });
  fc.assert(property, SETTINGS);
});

test('strides are found for a new shape exactly when some would do', () => {
  const cases = arbitraries
    .shapes({ maxDims: 4, minLength: 1 })
    .chain((shape) =>
      fc.tuple(
        fc.constant(shape),
        fc.shuffledSubarray(count(shape.length), { minLength: shape.length }),
        fc.array(fc.nat(1), { minLength: shape.length, maxLength: shape.length }),
        shapesOfSize(sizeOf(shape)),
      ),
    );
  const property = fc.property(cases, ([shape, order, padding, wanted]) => {
    const view = permuted({ shape, strides: contiguousStrides(shape.map((n, d) => n + padding[d])), offset: 3 }, order);
    const places = positionsOf(view);
    const strides = contiguousStrides(wanted).map((step, d) => (wanted[d] > 1 ? places[step] - places[0] : 0));
    const only: Geometry = { shape: wanted, strides, offset: 3 };
    const found = reshaped(view, wanted);
    expect(found && positionsOf(found)).toEqual(String(positionsOf(only)) === String(places) ? places : undefined);
  });
  fc.assert(property, SETTINGS);
});

test('a reshape that communicates changes what some rank holds, and one that does not is a view', () => {
  const cases = layoutsOf(1, false).chain((drawn) => fc.tuple(fc.constant(drawn), shapesOfSize(sizeOf(drawn.shape))));
  const property = fc.property(
    cases,
    ([
      {
        shape,
        layouts: [layout],
      },
      wanted,
    ]) => {
      const x = sw.tensor(count(sizeOf(shape)), { shape, layout });
      const { result, collectives } = sw.trace(() => x.reshape(wanted));
      const [before, after] = [x, result].map((each) => each.shards().map(({ local }) => local.data().join()));
      expect([...result.data()]).toEqual(count(sizeOf(shape)));
      expect(collectives.length).toBeLessThanOrEqual(2);
      if (collectives.length > 0) expect(after).not.toEqual(before);
      else expect(result.locals.every((array, i) => array.storage === x.locals[i].storage)).toBe(true);
    },
  );
  fc.assert(property, SETTINGS);
});
