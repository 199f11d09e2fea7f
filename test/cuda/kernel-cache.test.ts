import { readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { beforeEach, describe, expect, it, vi } from 'vitest';
import { kernelSource } from '../../src/device/cuda/compiler.js';
import { cached, cacheFolder } from '../../src/device/cuda/kernel-cache.js';
import { scratchFolder } from '../scratch.js';
import { describeEmulated, emulated, runBare } from './emulated.js';

const { root, write } = scratchFolder();

describe('the cache of kernels', () => {
  const kernel = { symbol: 'name', image: Buffer.of(0, 1, 0, 2) };
  const entries = () => readdirSync(cacheFolder()).map((name) => join(cacheFolder(), name));
  /** Whether the kernel had to be compiled. */
  function misses(inputs: unknown): boolean {
    const compile = vi.fn(() => kernel);
    expect(cached(inputs, compile)).toEqual(kernel);
    return compile.mock.calls.length > 0;
  }
  beforeEach(({ task }) => void vi.stubEnv('SHARDWISE_CACHE', join(root, task.id)));

  it('compiles once for each list of inputs', () => {
    expect([['a'], ['a'], ['b'], ['a']].map(misses)).toEqual([true, false, true, false]);
  });

  it("mends an entry with any byte changed, one that is cut short, and another kernel's", () => {
    misses('a');
    const [path] = entries();
    const bytes = readFileSync(path);
    misses('b');
    const other = readFileSync(entries().find((each) => each !== path)!);
    const damaged = [...bytes].flatMap((byte, i) => [bytes.with(i, byte ^ 1), bytes.subarray(0, i)]);
    for (const entry of [...damaged, other]) {
      writeFileSync(path, entry);
      expect([misses('a'), misses('a')]).toEqual([true, false]);
    }
  });

  it('is done without where it cannot be written', () => {
    vi.stubEnv('SHARDWISE_CACHE', write('file', ''));
    expect([misses('a'), misses('a')]).toEqual([true, true]);
  });

  it('is keyed by the headers that a kernel includes, however deep', () => {
    const { names, digest } = kernelSource('a.cu', '#include "cuda/kernels/copy.cu"');
    expect(names.filter((name) => name.startsWith('shared/')).length).toBeGreaterThan(0);
    expect(digest).not.toBe(kernelSource('a.cu', '#include "cuda/kernels/checks.cu"').digest);
  });
});

describeEmulated('processes that start at once', () => {
  it('fill one cache, which then serves a process that cannot compile', async () => {
    const env = { ...(await emulated()), SHARDWISE_CACHE: join(root, 'shared') };
    const code = 'return [1, 2, 3].flatMap((value) => wordsAfter(`*out = ${value};`, 1))';
    const outcomes = await Promise.all([0, 1, 2, 3].map(() => runBare(code, env)));
    expect(outcomes.map(({ result }) => result)).toEqual(Array(4).fill([1, 2, 3]));
    expect(readdirSync(join(root, 'shared/shardwise'))).toEqual(Array(3).fill(expect.stringMatching(/\.kernel$/)));

    const withoutCompiler = "process.env.PATH = '/nowhere';";
    expect((await runBare(withoutCompiler + code, env)).result).toEqual([1, 2, 3]);
    expect((await runBare(`${withoutCompiler} wordsAfter('*out = 4;', 1)`, env)).result).toMatchObject({
      code: 'KERNEL',
    });
  });
});
