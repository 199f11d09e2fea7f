import { expect, test } from 'vitest';
import { createRuntime, TOKENS, type AnyOp, type ShapeOptions } from '../../src/index.js';
import { chooseSimd, type Simd } from '../../src/local/addon.js';
import { CpuDevice } from '../../src/local/cpu.js';
import * as plugins from '../../src/plugins/index.js';
import { attempt } from '../../src/testing/attempt.js';
import { Choices, seeded } from '../../src/testing/choices.js';
import { Sampler } from '../../src/testing/sampler.js';

const RUNS = Number(process.env.RUNS ?? 12);

/** Makes one dim long enough for the vector loops and their tails, unless the op limits its lengths. */
class LongSampler extends Sampler {
  override shape(options: ShapeOptions = {}): number[] {
    const shape = super.shape(options);
    if (options.maxLength !== undefined || shape.length === 0) return shape;
    return shape.with(this.bool() ? -1 : this.dim(shape.length), this.int(33, 70));
  }
}

function on(threads: number, simd: Simd) {
  const device = new CpuDevice(threads, simd);
  return createRuntime({ configure: (container) => void container.rebind(TOKENS.device).toConstantValue(device) });
}

const [plainest, fastest] = [on(1, 'portable'), on(3, chooseSimd())];

test.each(Object.values<AnyOp>(plugins).map((op) => [op.name, op] as const))(
  'the portable kernels and the widest give the same bits for %s',
  (name, op) => {
    for (let seed = 0; seed < RUNS; seed++) {
      const { inputs, attrs = {} } = op.samples!(
        new LongSampler(new Choices([], seeded(seed)), seed % 2 ? 'wild' : 'finite'),
      );
      const [expected, got] = [plainest, fastest].map(({ dispatcher }) => {
        const { outputs, refusal } = attempt(dispatcher, name, { inputs, attrs, seed }, []);
        // Every NaN reads alike in JavaScript, and the signs of zeros are told apart.
        return refusal?.message ?? outputs.map((output) => Array.from<number | bigint>(output.data()));
      });
      expect(got, `seed ${seed}`).toEqual(expected);
    }
  },
);
