import { readFileSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import fc from 'fast-check';
import { describe, expect, it } from 'vitest';
import { DTYPES, itemSize } from '../../src/dtype.js';
import { createRuntime, ShardwiseError, type DType, type Tensor } from '../../src/index.js';
import {
  loadCheckpoint,
  loadNpy,
  loadSafetensors,
  saveCheckpoint,
  saveNpy,
  saveSafetensors,
} from '../../src/train/index.js';
import { ROOT } from '../program.js';
import { sizeOf } from '../reference/plain.js';
import { scratchFolder } from '../scratch.js';

const RUNS = Number(process.env.RUNS ?? 60);
const settings = (numRuns: number) => ({ numRuns, seed: Number(process.env.SEED ?? 0) });
const sw = createRuntime();
const scratch = scratchFolder();

/** One dim may be long enough to cross the blocks of checksums, and to be read in separate runs. */
const shapes = fc
  .tuple(fc.array(fc.integer({ min: 0, max: 5 }), { maxLength: 3 }), fc.nat(5), fc.integer({ min: 500, max: 3000 }))
  .map(([shape, d, long]) => (d < shape.length ? shape.with(d, long) : shape));

/** Each of two axes shards any dim or none, and cuts fall anywhere. */
const layoutsOf = (shape: number[]) =>
  fc
    .tuple(fc.integer({ min: 1, max: 3 }), fc.nat(3), fc.nat(3), fc.infiniteStream(fc.nat()))
    .map(([size, first, second, numbers]) => {
      const mesh = sw.mesh({ a: size, b: 2 });
      const dims = shape.map((_, d) => mesh.axes.filter((_, i) => [first, second][i] === d));
      return shape.reduce(
        (layout, length, d) => {
          const inner = Array.from({ length: mesh.sizeOf(dims[d]) - 1 }, () => numbers.next().value % (length + 1));
          return layout.withCuts(d, [0, ...inner.sort((a, b) => a - b), length]);
        },
        mesh.layout(...dims),
      );
    });

const cases = shapes.chain((shape) =>
  fc.record({
    shape: fc.constant(shape),
    dtype: fc.constantFrom(...DTYPES),
    from: layoutsOf(shape),
    to: layoutsOf(shape),
  }),
);

const bitsOf = (tensor: Tensor) => Buffer.from(tensor.full().locals[0].bytes()).toString('base64');

/** Any bits at all, so NaNs with payloads too. */
function noise(shape: number[], dtype: DType): Tensor {
  const tensor = sw.zeros(shape, { dtype });
  const bytes = sw.randint(0, dtype === 'bool' ? 2 : 256, [sizeOf(shape) * itemSize(dtype)], {
    dtype: 'uint8',
    seed: 1,
  });
  tensor.locals[0].bytes().set(bytes.data() as Uint8Array);
  return tensor;
}

describe('from any layout to any other', () => {
  const path = join(scratch.root, 'file');
  const keepsBits = <Extra>(
    extras: fc.Arbitrary<Extra>,
    trip: (x: Tensor, to: Tensor['layout'], extra: Extra) => Tensor,
  ) =>
    fc.assert(
      fc.property(cases, extras, ({ shape, dtype, from, to }, extra) => {
        const x = noise(shape, dtype);
        const loaded = trip(x.redistribute(from), to, extra);
        expect([loaded.dtype, loaded.shape, bitsOf(loaded)]).toEqual([dtype, shape, bitsOf(x)]);
      }),
      settings(RUNS),
    );

  it('a checkpoint keeps every bit, and every plain value', () =>
    keepsBits(fc.oneof(fc.jsonValue({ maxDepth: 3 }), fc.double(), fc.bigInt()), (x, layout, value) => {
      const loaded = sw.zeros(x.shape, { dtype: x.dtype, layout });
      saveCheckpoint(sw, scratch.root, { before: sw.ones([3], { dtype: 'int64' }), x, value: value as number });
      expect(loadCheckpoint(sw, scratch.root, { x: loaded })).toEqual({ value });
      return loaded;
    }));

  it('safetensors keeps every bit, under any name', () =>
    keepsBits(fc.string({ unit: 'binary' }), (x, layout, name) => {
      saveSafetensors(sw, path, { [name]: x }, { metadata: { [name]: name } });
      const { tensors, metadata } = loadSafetensors(sw, path, { layout: () => layout });
      expect(metadata[name]).toBe(name);
      return tensors[name];
    }));

  it('npy keeps every bit, in each version and order', () =>
    keepsBits(
      fc.record({ version: fc.constantFrom(1, 2, 3), fortranOrder: fc.boolean(), bigEndian: fc.boolean() }),
      (x, layout, options) => {
        fc.pre(x.dtype !== 'bfloat16');
        saveNpy(sw, path, x, options);
        return loadNpy(sw, path, { layout });
      },
    ));
});

describe('a mutated file', () => {
  const words = fc.oneof(
    fc.constantFrom(...'0 1 9 -1 1e99 4294967296 , : " \' { } [ ] ( ) null True \\ __proto__ \xff \0'.split(' ')),
    fc.string({ maxLength: 3 }),
  );
  const edits = fc.array(fc.tuple(fc.nat(), fc.nat(3), words, fc.boolean()), { minLength: 1, maxLength: 3 });

  it.each([
    ['dtypes.safetensors', (path: string) => Object.values(loadSafetensors(sw, path).tensors), 0, 8],
    ['npy/int32-v1-big.npy', (path: string) => [loadNpy(sw, path)], 8, 10],
    ['npy/float64-v3-big-fortran.npy', (path: string) => [loadNpy(sw, path)], 8, 12],
  ])('%s gives no more than it holds, or an error that names it', (name, load, lengthAt, headerAt) => {
    const original = readFileSync(join(ROOT, 'test/fixtures/files', name));
    const outcomes = new Set<string>();
    fc.assert(
      fc.property(edits, (changes) => {
        let bytes = original;
        for (const [place, removed, word, keepsLength] of changes) {
          const at = place % bytes.length;
          const next = Buffer.concat([
            bytes.subarray(0, at),
            Buffer.from(word, 'latin1'),
            bytes.subarray(at + removed),
          ]);
          // With the header's length put right, the edit reaches the checks behind that one.
          if (keepsLength && at >= headerAt)
            next.writeUInt16LE((bytes.readUInt16LE(lengthAt) + next.length - bytes.length) & 0xffff, lengthAt);
          bytes = next;
        }
        const path = scratch.write('mutant', bytes);
        try {
          const held = load(path).reduce((sum, tensor) => sum + tensor.numel() * itemSize(tensor.dtype), 0);
          expect(held).toBeLessThan(bytes.length);
          outcomes.add('loaded');
        } catch (error) {
          if (!(error instanceof ShardwiseError)) throw error;
          expect(['BAD_FILE', 'FILE_VERSION', 'TOO_LARGE', 'DTYPE', 'SHAPE']).toContain(error.code);
          expect(error.message).toContain(path);
          outcomes.add(error.code);
        } finally {
          rmSync(path);
        }
      }),
      settings(5 * RUNS),
    );
    expect([...outcomes]).toEqual(expect.arrayContaining(['loaded', 'BAD_FILE']));
  });
});
