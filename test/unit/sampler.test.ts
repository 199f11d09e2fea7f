import { describe, expect, it } from 'vitest';
import { createRuntime } from '../../src/index.js';
import { Sampler, type Batch, type SamplerOptions } from '../../src/train/index.js';
import { assertRefuses, count } from '../suites/suite.js';

const sw = createRuntime({ seed: 0 });
const mesh = sw.mesh({ dp: 3, tp: 2 });
const rowsOf = (batch: Batch) => (batch.indices(mesh.layout('dp')).toArray() as bigint[]).map(Number);
const take = (sampler: Sampler, batches: number) => count(batches).map(() => rowsOf(sampler.nextBatch()));

describe('Sampler', () => {
  it.each([1, 10, 5001])('gives each epoch of %i rows the next randperm of its stream', (size) => {
    const sampler = new Sampler(sw, { size, batchSize: Math.ceil(size / 3), seed: 5 });
    const generator = sw.generator(5);
    for (const epoch of count(3)) {
      expect(sampler.epoch).toBe(epoch);
      const batches = [...sampler];
      expect(batches).toHaveLength(sampler.length);
      expect(batches.flatMap(rowsOf)).toEqual((sw.randperm(size, { generator }).toArray() as bigint[]).map(Number));
    }
  });

  it('ends an epoch with a short batch, or with dropLast without it', () => {
    const plain = (options: object) => new Sampler(sw, { size: 5, batchSize: 2, shuffle: false, ...options });
    expect(take(plain({}), 4)).toEqual([[0, 1], [2, 3], [4], [0, 1]]);
    expect(take(plain({ dropLast: true }), 3).flat()).toEqual([0, 1, 2, 3, 0, 1]);
    expect([{}, { dropLast: true }, { size: 4 }, { size: 4, dropLast: true }].map((o) => plain(o).length)).toEqual([
      3, 2, 2, 2,
    ]);
  });

  it('resumes after any batch, with the saved seed', () => {
    const options = { size: 10, batchSize: 4 };
    const all = take(new Sampler(sw, { ...options, seed: -1 }), 8);
    for (const done of count(8)) {
      const [first, second] = [new Sampler(sw, { ...options, seed: -1 }), new Sampler(sw, options)];
      take(first, done);
      second.loadStateDict(JSON.parse(JSON.stringify(first.stateDict())));
      expect(take(second, 8 - done)).toEqual(all.slice(done));
    }
  });

  it('neither repeats nor skips a row when the batch size changes mid-epoch', () => {
    const [first, second] = [4, 7].map((batchSize) => new Sampler(sw, { size: 20, batchSize }));
    const before = take(first, 2).flat();
    second.loadStateDict(first.stateDict());
    expect([...before, ...[...second].flatMap(rowsOf)].sort((a, b) => a - b)).toEqual(count(20));
  });

  it('works out a batch without the rest of the order, and leaves the default stream alone', () => {
    const state = sw.defaultGenerator.getState();
    const rows = take(new Sampler(sw, { size: 2 ** 45, batchSize: 50 }), 2).flat();
    expect(new Set(rows).size).toBe(100);
    expect(Math.max(...rows)).toBeGreaterThan(2 ** 44);
    expect(sw.defaultGenerator.getState()).toEqual(state);
  });

  it('loads tensors or typed rows, in chosen cuts, and reads once for replicas', () => {
    const batch = new Sampler(sw, { size: 4, batchSize: 4, shuffle: false }).nextBatch();
    const layout = mesh.layout('dp', null).withCuts(0, [0, 0, 1, 4]);
    const asked: number[][] = [];
    const x = batch.load((rows) => (asked.push(rows), rows.map((row) => [row, 9])), { layout, dtype: 'int64' });
    expect(asked).toEqual([[], [0], [1, 2, 3]]);
    expect([x.dtype, x.shape, x.layout.cuts[0]]).toEqual(['int64', [4, 2], [0, 0, 1, 4]]);
    expect(batch.load((rows) => sw.tensor(rows).mul(2), { layout: mesh.layout('dp') }).toArray()).toEqual([0, 2, 4, 6]);
    expect(batch.load((rows) => Uint8Array.from(rows)).dtype).toBe('uint8');
  });

  it('refuses bad options, states, layouts and pieces', () => {
    const make = (options: object) => new Sampler(sw, { size: 4, batchSize: 2, ...options } as SamplerOptions);
    for (const bad of [
      { size: 0 },
      { batchSize: 1.5 },
      { shuffle: 1 },
      { seed: 'a' },
      { batchSize: 5, dropLast: true },
    ])
      assertRefuses(() => make(bad), 'INVALID_ARGUMENT', new RegExp(`^Sampler: ${Object.keys(bad)[0]} is`));
    assertRefuses(() => new Sampler({} as never, { size: 1, batchSize: 1 }), 'INVALID_ARGUMENT', /createRuntime/);
    const sampler = make({});
    const state = sampler.stateDict();
    for (const bad of [{ size: 5 }, { shuffle: false }, { position: 4 }, { epoch: -1 }, { seed: String(2n ** 64n) }])
      assertRefuses(() => sampler.loadStateDict({ ...state, epoch: 3, ...bad }), 'INVALID_ARGUMENT');
    assertRefuses(() => sampler.loadStateDict(null as never), 'INVALID_ARGUMENT');
    assertRefuses(() => sw.onLeader(() => sampler.nextBatch()), 'ON_LEADER');
    expect(sampler.stateDict()).toEqual(state);
    const batch = sampler.nextBatch();
    assertRefuses(() => batch.indices(mesh.layout('dp', 'tp')), 'LAYOUT', /whole rows/);
    assertRefuses(() => batch.load(() => [1]), 'SHAPE', /for 2 row/);
  });
});
