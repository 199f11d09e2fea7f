import { expect, test } from 'vitest';
import { usableSimds } from '../../src/device/cpu/addon.js';
import type { AnyOp, ShapeOptions } from '../../src/index.js';
import * as plugins from '../../src/plugins/index.js';
import { attempt } from '../../src/testing/attempt.js';
import { Choices, seeded } from '../../src/testing/choices.js';
import { Sampler } from '../../src/testing/sampler.js';
import { onEverySimd, runtimeOn } from '../simd.js';

const RUNS = Number(process.env.RUNS ?? 12);

/** Makes one dim long enough for the vector loops and their tails, unless the op limits its lengths. */
class LongSampler extends Sampler {
  override shape(options: ShapeOptions = {}): number[] {
    const shape = super.shape(options);
    if (options.maxLength !== undefined || shape.length === 0) return shape;
    return shape.with(this.bool() ? -1 : this.dim(shape.length), this.int(33, 70));
  }
}

const runtimes = [runtimeOn('portable', 1), ...onEverySimd(3).slice(usableSimds().length > 1 ? 1 : 0)];

test.each(Object.values<AnyOp>(plugins).map((op) => [op.name, op] as const))(
  'all instruction sets give the same bits for %s',
  (name, op) => {
    for (let seed = 0; seed < RUNS; seed++) {
      const { inputs, attrs = {} } = op.samples!(
        new LongSampler(new Choices([], seeded(seed)), seed % 2 ? 'wild' : 'finite'),
      );
      const [expected, ...others] = runtimes.map((sw) => {
        const { outputs, refusal } = attempt(sw, name, { inputs, attrs, seed }, []);
        // Every NaN reads alike in JavaScript, and the signs of zeros are told apart.
        return refusal?.message ?? outputs.map((output) => Array.from<number | bigint>(output.data()));
      });
      for (const got of others) expect(got, `seed ${seed}`).toEqual(expected);
    }
  },
);
