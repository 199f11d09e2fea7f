import { describe, expect, test } from 'vitest';
import { runCheck } from '../../src/testing/check.js';
import { FAMILIES } from '../faulty/ops.js';

const SEEDS = Array.from({ length: 20 }, (_, seed) => seed);

describe.each(Object.entries(FAMILIES))('%s', (_name, { make, mistakes }) => {
  test.each(mistakes)('with %s is caught on every seed, and shrunk', (mistake) => {
    for (const seed of SEEDS) {
      const { failure } = runCheck(make(mistake), { seed });
      const found = `seed ${seed}: ${failure?.problem}\n${failure?.description}`;
      expect(failure?.kind ?? 'vacuous', found).not.toBe('vacuous');
      expect(failure!.ranks, found).toBeLessThanOrEqual(4);
      for (const shape of failure!.shapes)
        expect(
          shape.reduce((a, b) => a * b, 1),
          found,
        ).toBeLessThanOrEqual(8);
      expect(runCheck(make(mistake), { replay: failure!.replay }).failure?.kind, found).toBe(failure!.kind);
    }
  });

  test('without a mistake never fails', () => {
    for (const seed of SEEDS.slice(0, 2)) expect(runCheck(make(), { seed }).failure).toBeUndefined();
  });
});
