import assert from 'node:assert/strict';
import type { Layout, Runtime, Tensor } from 'shardwise';
import { uniforms } from '../data.js';
import { figure, timed, type Figure, type Timed } from '../workload.js';

const SIDE = 2048;
const [ROWS, CATEGORIES, SAMPLES] = [256, 10_000, 16];
const HUGE = 256_000_000;

const halves = (sw: Runtime): Layout => sw.mesh({ p: 2 }).layout('p');

function checkMoments(tensor: Tensor, mean: number, meanSquare: number): void {
  const values = tensor.data() as Float32Array;
  assert.equal(values.length, SIDE * SIDE);
  const first = values.reduce((sum, value) => sum + value, 0) / values.length;
  const second = values.reduce((sum, value) => sum + value * value, 0) / values.length;
  assert(Math.abs(first - mean) < 0.005 && Math.abs(second - meanSquare) < 0.005, `moments ${first} and ${second}`);
}

/** The same work on one process, and split over two of one thread each. */
function wholeAndSplit(
  name: string,
  prepare: (sw: Runtime, layout?: Layout) => ReturnType<Timed['prepare']>,
): Record<string, Timed> {
  return {
    [name]: timed((sw) => prepare(sw)),
    [`${name}_2_ranks`]: timed((sw) => prepare(sw, halves(sw)), { sharded: true, peer: false }),
  };
}

/** How far this process's peak memory rises while it draws 256 million bools, from before or after it has the output. */
function peakMemory(counted: 'with output' | 'beyond output', sharded: boolean): Figure {
  const measure = (sw: Runtime): number => {
    const zeros = (length: number): Tensor =>
      sw.zeros([length], { dtype: 'bool', layout: sharded ? halves(sw) : undefined });
    // The first call also loads code and starts threads.
    zeros(2 ** 20).bernoulli_(0.3);
    const withoutOutput = process.memoryUsage.rss();
    const flips = zeros(HUGE);
    const before = counted === 'with output' ? withoutOutput : process.memoryUsage.rss();
    flips.bernoulli_(0.3);
    const peak = Math.max(process.resourceUsage().maxRSS * 1024, process.memoryUsage.rss());
    assert(Math.abs(Number(flips.sum().item()) / HUGE - 0.3) < 1e-3, 'the share of ones is wrong');
    return Math.max(0, peak - before);
  };
  return figure('peakBytes', measure, { sharded });
}

export default {
  ...wholeAndSplit('bernoulli', (sw, layout) => ({
    run: (): Tensor => sw.empty([SIDE, SIDE], { layout }).bernoulli_(0.3),
    check: (flips: Tensor): void => checkMoments(flips, 0.3, 0.3),
  })),

  ...wholeAndSplit('randn', (sw, layout) => ({
    run: (): Tensor => sw.randn([SIDE, SIDE], { layout }),
    check: (normals: Tensor): void => checkMoments(normals, 0, 1),
  })),

  ...wholeAndSplit('multinomial', (sw, layout) => {
    const values = uniforms(ROWS * CATEGORIES);
    const weights = sw.tensor(values, { shape: [ROWS, CATEGORIES], layout });
    return {
      run: (): Tensor => weights.multinomial(SAMPLES),
      check(drawn: Tensor): void {
        const positions = [...drawn.data()].map(
          (category, i) => Math.floor(i / SAMPLES) * CATEGORIES + Number(category),
        );
        assert.equal(new Set(positions).size, ROWS * SAMPLES);
        // Uniform weights, drawn in proportion to themselves, have a mean of 2/3.
        const mean = positions.reduce((sum, position) => sum + values[position], 0) / positions.length;
        assert(Math.abs(mean - 2 / 3) < 0.03, `the drawn weights have a mean of ${mean}`);
      },
    };
  }),

  bernoulli_memory_beyond_output: peakMemory('beyond output', false),
  bernoulli_memory_1_rank: peakMemory('with output', false),
  bernoulli_memory_2_ranks: peakMemory('with output', true),
};
