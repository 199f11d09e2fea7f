import { describe, expect, it, vi } from 'vitest';
import { Device } from '../../src/device/device.js';
import { createRuntime } from '../../src/index.js';
import { assertRefuses, count } from '../suites/suite.js';

const sw = createRuntime({ threads: 1 });

function* permutations(n: number, draws: number) {
  const generator = sw.generator(n);
  for (let i = 0; i < draws; i++) yield sw.randperm(n, { dtype: 'int32', generator }).data() as Int32Array;
}

/** Pearson's statistic, in standard deviations from its mean (Wilson and Hilferty). Too even a spread fails too. */
function expectUniform(
  what: string,
  observed: number[],
  shares: number[] = observed.map(() => 1),
  freedom = observed.length - 1,
) {
  const scale = observed.reduce((a, b) => a + b) / shares.reduce((a, b) => a + b);
  const statistic = observed.reduce((sum, seen, i) => sum + (seen - shares[i] * scale) ** 2 / (shares[i] * scale), 0);
  const deviations = (Math.cbrt(statistic / freedom) - 1 + 2 / (9 * freedom)) / Math.sqrt(2 / (9 * freedom));
  expect(Math.abs(deviations), what).toBeLessThan(4);
}

function parityOf(permutation: Int32Array): number {
  const seen = new Uint8Array(permutation.length);
  let cycles = 0;
  for (let start = 0; start < seen.length; start++) {
    cycles += 1 - seen[start];
    for (let i = start; !seen[i]; i = permutation[i]) seen[i] = 1;
  }
  return (seen.length - cycles) % 2;
}

describe('randperm', () => {
  it.each([2, 3, 4, 5, 6])('draws each permutation of %i equally often', (n) => {
    const all = count(n).reduce((product, i) => product * (i + 1), 1);
    const counts = new Map<string, number>();
    for (const drawn of permutations(n, Math.max(30 * all, 2000)))
      counts.set(drawn.join(), (counts.get(drawn.join()) ?? 0) + 1);
    expect(counts.size).toBe(all);
    expectUniform('permutations', [...counts.values()]);
  });

  // Up to 4,096 it shuffles. Beyond that it is a bijection on a grid, which is full at 66 * 66 and has a gap otherwise.
  it.each([4096, 4097, 4356, 10007])('of %i has uniform positions, adjacent pairs and parity', (n) => {
    const BINS = 16;
    const bin = (value: number) => Math.floor((value * BINS) / n);
    const widths = count(BINS).map((b) => count(n).filter((value) => bin(value) === b).length);
    const [positions, pairs, firsts, lasts, parities, steps] = [BINS ** 2, BINS ** 2, BINS, BINS, 2, n - 1].map(
      (cells) => count(cells).fill(0),
    );
    for (const drawn of permutations(n, 1500)) {
      for (let i = 0; i < n; i++) positions[bin(i) * BINS + bin(drawn[i])]++;
      for (let i = 1; i < n; i += 2) pairs[bin(drawn[i - 1]) * BINS + bin(drawn[i])]++;
      for (let i = 1; i < n; i++) steps[((drawn[i] - drawn[i - 1] + n) % n) - 1]++;
      firsts[bin(drawn[0])]++;
      lasts[bin(drawn[n - 1])]++;
      parities[parityOf(drawn)]++;
    }
    expectUniform(
      'positions',
      positions,
      widths.flatMap((a) => widths.map((b) => a * b)),
      (BINS - 1) ** 2,
    );
    expectUniform(
      'pairs',
      pairs,
      widths.flatMap((a, i) => widths.map((b, j) => a * (b - Number(i === j)))),
      BINS * (BINS - 1),
    );
    expectUniform('differences of neighbours', steps);
    expectUniform('first elements', firsts, widths);
    expectUniform('last elements', lasts, widths);
    expectUniform('parity', parities);
  });

  it.each([0, 1, 4096, 4097, 65537, 300_000])('of %i holds each number once', (n) => {
    const [drawn] = permutations(n, 1);
    expect([drawn.length, drawn.sort().every((value, i) => value === i)]).toEqual([n, true]);
  });

  it('takes no more memory on a rank than its own part', () => {
    const own = createRuntime();
    const allocate = vi.spyOn(Device.prototype, 'allocate');
    own.randperm(80_000, { layout: own.mesh({ a: 8 }).layout('a') });
    expect(allocate.mock.calls.flat()).toEqual(count(8).fill(80_000));
  });

  it('refuses a length that is negative, or that its dtype cannot hold', () => {
    assertRefuses(() => sw.randperm(-1), 'INVALID_ARGUMENT', /^randperm: n is -1/);
    assertRefuses(() => sw.randperm(129, { dtype: 'int8' }), 'DTYPE');
    expect(new Set(sw.randperm(2049, { dtype: 'float16' }).data() as Float32Array).size).toBe(2049);
  });
});
