/** Random programs of views and writes, run on a mesh, standalone, and on a model that lists each element's place. */
import fc from 'fast-check';
import { expect, test } from 'vitest';
import { createRuntime, ShardwiseError, type DType, type Mesh, type Tensor } from '../../src/index.js';
import { arbitraries } from '../../src/testing/index.js';
import { place } from '../../src/testing/place.js';
import { at, indices, positionOf, sizeOf, type Plain } from '../reference/plain.js';
import { VIEWS } from '../reference/views.js';

const sw = createRuntime();

/** Every whole number up to this is exact in each dtype used. */
const LARGEST = 2048;

interface Live {
  sharded: Tensor;
  standalone: Tensor;
  storage: { cells: number[]; writes: number };
  /** For each element, its place among the cells. */
  places: Plain;
  /** If it may be a tracked copy, how many writes its storage had when it was taken. */
  takenAt: number | undefined;
}

type Int = (min: number, max: number) => number;
type AttrsFor = (int: Int, shape: readonly number[], dim: number) => Record<string, unknown>;

const count = (length: number) => Array.from({ length }, (_, i) => i);

const anotherShape: AttrsFor = (int, shape) => {
  let rest = sizeOf(shape);
  const lengths = count(int(0, 2)).map(() => {
    const divisors = [1, 2, 3, 4, 6].filter((length) => rest % length === 0);
    const length = divisors[int(0, divisors.length - 1)];
    rest /= length;
    return length;
  });
  return { shape: [...lengths, rest] };
};

const ALWAYS_VIEWS: Record<string, AttrsFor> = {
  transpose: (int, shape, dim0) => ({ dim0, dim1: int(0, shape.length - 1) }),
  movedim: (int, shape, source) => ({ source, destination: int(0, shape.length - 1) }),
  slice: (int, shape, dim) => ({ dim, start: int(0, 1), end: shape[dim] - int(0, 1), step: int(1, 2) }),
  narrow: (int, shape, dim) => ({ dim, start: int(0, shape[dim] - 1), length: 1 }),
  chunk: (int, _shape, dim) => ({ chunks: int(1, 3), dim }),
  expand: (int, shape) => ({ shape: [1, ...shape].map((length) => (length === 1 ? int(1, 2) : length)) }),
  unsqueeze: (_int, _shape, dim) => ({ dim }),
};

const MAY_MOVE: Record<string, AttrsFor> = {
  select: (int, shape, dim) => ({ dim, index: int(0, shape[dim] - 1) }),
  unbind: (_int, _shape, dim) => ({ dim }),
  unfold: (int, shape, dimension) => ({ dimension, size: int(1, shape[dimension]), step: int(1, 3) }),
  squeeze: () => ({}),
  flatten: (_int, _shape, startDim) => ({ startDim, endDim: -1 }),
  reshape: anotherShape,
  reshape_: anotherShape,
  view: anotherShape,
};

const DERIVATIONS = Object.entries({ ...ALWAYS_VIEWS, ...MAY_MOVE, clone: () => ({}), contiguous: () => ({}) });

/** Each write's new value, from the old one and the operand, which is a `number` or a `tensor`. */
const WRITES: [string, 'number' | 'tensor' | 'none', (old: number, other: number) => number][] = [
  ['fill_', 'number', (_, value) => value],
  ['zero_', 'none', () => 0],
  ['add_', 'number', (a, b) => a + b],
  ['mul_', 'number', (a, b) => a * b],
  ['abs_', 'none', Math.abs],
  ['add_', 'tensor', (a, b) => a + b],
  ['sub_', 'tensor', (a, b) => a - b],
  ['copy_', 'tensor', (_, source) => source],
];

/** Whether some strides give these places. */
function isStrided({ shape, values }: Plain): boolean {
  const offset = (index: number[]) => Number(values[positionOf(shape, index)]) - Number(values[0]);
  const strides = shape.map((_, d) => offset(shape.map((_, e) => Number(e === d))));
  return indices(shape).every((index) => offset(index) === index.reduce((sum, i, d) => sum + i * strides[d], 0));
}

const isRun = ({ values }: Plain) => values.every((cell, i) => cell === Number(values[0]) + i);
const valuesOf = ({ storage, places }: Live) => places.values.map((cell) => storage.cells[cell as number]);
const isStale = ({ takenAt, storage }: Live) => takenAt !== undefined && takenAt < storage.writes;

function owning(shape: readonly number[], cells: number[]): Pick<Live, 'storage' | 'places' | 'takenAt'> {
  const places: Plain = { shape, dtype: 'int32', values: count(cells.length) };
  return { storage: { cells, writes: 0 }, places, takenAt: undefined };
}

/** The result, or the code of the refusal. */
function attempt<T>(body: () => T): T | string {
  try {
    return body();
  } catch (error) {
    if (error instanceof ShardwiseError) return error.code;
    throw error;
  }
}

class Program {
  readonly live: Live[] = [];

  constructor(
    readonly g: fc.GeneratorValue,
    readonly mesh: Mesh,
    readonly dtype: DType,
    readonly seen: Set<string>,
  ) {}

  int: Int = (min, max) => this.g(fc.integer, { min, max: Math.max(min, max) });

  pick<T>(items: readonly T[]): T {
    return items[this.int(0, items.length - 1)];
  }

  create(shape: readonly number[], layout = this.g(arbitraries.layouts, this.mesh, shape, { partial: true })): Live {
    const values = count(sizeOf(shape)).map((i) => ((7 * i + 3 * this.live.length) % 101) - 40);
    const sample = { shape, dtype: this.dtype, values };
    const [sharded, standalone] = [{ layout }, {}].map((where) => place(sw, sample, where).tensor);
    this.live.push({ sharded, standalone, ...owning(shape, values) });
    return this.live.at(-1)!;
  }

  derive(base: Live): void {
    const { shape } = base.places;
    if (shape.length === 0 || shape.length > 4 || sizeOf(shape) === 0 || sizeOf(shape) > 150) return;
    const [name, attrsFor] = this.pick(DERIVATIONS);
    const attrs = attrsFor(this.int, shape, this.int(0, shape.length - 1));
    const isSharded = base.sharded.layout.dims.some((axes) => axes.length > 0);
    const sharded = attempt(() => sw.call(name, [base.sharded], attrs));
    if (sharded === 'TRACKED_COPY') return expect(isStale(base)).toBe(true);
    const standalone = attempt(() => sw.call(name, [base.standalone], attrs));
    const parts = [VIEWS[name](base.places, attrs as never)].flat();
    if (name === 'view' && !isStrided(parts[0])) return expect([sharded, standalone]).toEqual(['SHAPE', 'SHAPE']);

    const k = this.int(0, parts.length - 1);
    const places = parts[k];
    const copies = name === 'clone' || !isStrided(places) || (name === 'contiguous' && !isRun(places));
    if (name === 'contiguous' && !copies) return expect(sharded === base.sharded).toBe(true);
    const takenAt = base.takenAt ?? (name in MAY_MOVE && isSharded ? base.storage.writes : undefined);
    const view = { ...base, places, takenAt, sharded: [sharded].flat()[k], standalone: [standalone].flat()[k] } as Live;
    if (copies) Object.assign(view, owning(places.shape, valuesOf(view)));
    if (name === 'reshape_') Object.assign(base, view);
    else this.live.push(view);
  }

  write(target: Live): void {
    const [name, operand, combine] = this.pick(WRITES);
    const { shape, values: cells } = target.places;
    const source = operand === 'tensor' ? this.source(target) : undefined;
    const number = this.int(-2, 2);
    const other = source ? { ...source.places, values: valuesOf(source) } : number;
    const old = valuesOf(target);
    const values = indices(shape).map((index, i) => combine(old[i], at(other, index) as number));
    if (values.some((value) => Math.abs(value) > LARGEST)) return;

    const run = (world: 'sharded' | 'standalone') =>
      attempt(
        () => void sw.call(name, operand === 'none' ? [target[world]] : [target[world], source?.[world] ?? number]),
      );
    const refusal = run('sharded');
    this.seen.add(`write ${refusal ?? (target.sharded.layout.partial ? 'left pending' : 'done')}`);
    if (refusal === 'TRACKED_COPY')
      return expect(target.takenAt !== undefined || (source && isStale(source))).toBe(true);
    expect(run('standalone')).toBe(refusal);
    if (new Set(cells).size < cells.length && name !== 'fill_' && name !== 'zero_') expect(refusal).toBe('OVERLAP');
    if (refusal) return expect(refusal).toBe('OVERLAP');
    cells.forEach((cell, i) => (target.storage.cells[cell as number] = values[i]));
    target.storage.writes++;
  }

  /** A live tensor that broadcasts to the target, which may be a view of the same storage; or a new one. */
  source({ places: { shape }, sharded }: Live): Live {
    const fits = ({ places }: Live) =>
      places.shape.length <= shape.length &&
      places.shape.every((length, d) => length === 1 || length === shape.at(d - places.shape.length));
    const kind = this.int(0, 3);
    if (kind < 2) return this.pick(this.live.filter(fits));
    return kind === 2 ? this.create(shape, sharded.layout) : this.create(shape);
  }

  read(each: Live): void {
    const numbers = (tensor: Tensor) => Array.from(tensor.data() as Float32Array, (value) => value + 0);
    const expected = valuesOf(each).map((value) => value + 0);
    expect(numbers(each.standalone)).toEqual(expected);
    for (const tensor of [each.sharded, each.standalone]) {
      expect([tensor.shape, tensor.isContiguous()]).toEqual([each.places.shape, isRun(each.places)]);
    }
    const shares = this.live.map((other) => other.sharded.sharesStorage(each.sharded));
    expect(shares).toEqual(this.live.map((other) => other.storage === each.storage));
    const got = attempt(() => numbers(each.sharded));
    this.seen.add(`read ${typeof got === 'string' ? got : 'done'}`);
    if (got !== 'TRACKED_COPY' || !isStale(each)) expect(got).toEqual(expected);
  }
}

test('after any program of views and writes, each tensor has the standalone value or is a tracked copy that says so', () => {
  const seen = new Set<string>();
  const dtypes = fc.constantFrom<DType>('int32', 'float32', 'float16');
  const shapes = arbitraries.shapes({ minDims: 1, minLength: 1, maxLength: 5 });
  const steps = fc.array(fc.constantFrom('derive', 'derive', 'derive', 'write', 'write', 'read'), {
    maxLength: 14,
    size: 'max',
  });
  fc.assert(
    fc.property(fc.gen(), arbitraries.meshes(), dtypes, shapes, steps, (g, sizes, dtype, shape, kinds) => {
      const program = new Program(g, sw.mesh(sizes), dtype, seen);
      program.create(shape);
      // Reading does a pending reduction, so most reads wait for the end.
      for (const kind of kinds) program[kind](program.int(0, 1) ? program.live.at(-1)! : program.pick(program.live));
      for (const each of program.live) program.read(each);
    }),
    { numRuns: Number(process.env.RUNS ?? 400), seed: Number(process.env.SEED ?? 0) },
  );
  expect([...seen].sort()).toEqual([
    'read TRACKED_COPY',
    'read done',
    'write OVERLAP',
    'write TRACKED_COPY',
    'write done',
    'write left pending',
  ]);
});
