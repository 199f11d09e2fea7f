import { describe, expect, it } from 'vitest';
import { describeGpu } from '../../src/device/cuda/gpu.js';
import { createRuntime, defineOp, elementwiseRule } from '../../src/index.js';
import { runNode, succeeds, TSX } from '../program.js';
import { assertRefuses } from '../suites/suite.js';

const sw = createRuntime({ device: 'cuda', seed: 0 });
const gpuOf = (runtime: typeof sw, resetPeak = false) =>
  runtime.memory({ resetPeak }).find(({ device }) => device === 'cuda:0')!;

describe('tensors on two devices', () => {
  it('are refused together, by name', () => {
    const [here, there] = [sw.ones([3]), sw.ones([3]).to({ device: 'cpu' })];
    assertRefuses(() => here.add(there), 'DEVICE', /add: other is on cpu.*to\(\{ device: 'cuda'/);
    assertRefuses(() => there.matmul(here), 'DEVICE', /matmul: .*cuda/);
  });

  it('move with their layout, and gradients flow back', () => {
    const layout = sw.mesh({ p: 3 }).layout(null, 'p');
    const x = sw.tensor(
      [
        [1, 2, 3, 4],
        [5, 6, 7, 8],
      ],
      { layout, requiresGrad: true },
    );
    const moved = x.transpose(0, 1).to({ device: 'cpu', dtype: 'float64' });
    expect([moved.device, moved.dtype, `${moved.layout}`]).toEqual(['cpu', 'float64', `${x.transpose(0, 1).layout}`]);
    moved.square().sum().backward();
    expect([x.grad!.device, x.grad!.toArray()]).toEqual([
      'cuda',
      [
        [2, 4, 6, 8],
        [10, 12, 14, 16],
      ],
    ]);
  });
});

describe("a kernel for the host's memory", () => {
  const doubled = defineOp({
    name: 'doubled',
    inputs: ['input'],
    infer_layout: (inputs) => elementwiseRule(inputs),
    kernel([x], _attrs, site) {
      const [from, out] = [x.memory('float32'), site.empty()];
      out.memory('float32').set(from.map((value) => 2 * value));
      return site.call('add', [out, x]);
    },
  });

  it('is refused by name', () => {
    const runtime = createRuntime({ device: 'cuda', plugins: [doubled] });
    assertRefuses(() => runtime.call('doubled', [runtime.ones([3])]), 'DEVICE', /doubled: .*memory.*stageHostKernels/);
  });

  it('runs on copies where that is asked for', () => {
    const runtime = createRuntime({ device: 'cuda', plugins: [doubled], stageHostKernels: true });
    const x = runtime.arange(5, { dtype: 'float32', layout: runtime.mesh({ p: 2 }).layout('p') });
    expect(runtime.call('doubled', [x]).toArray()).toEqual([0, 3, 6, 9, 12]);
  });
});

describe('memory', () => {
  it('runs out with an error that says what holds it, and the runtime goes on', () => {
    const held = sw.ones([123_457], { dtype: 'uint8' });
    assertRefuses(
      () => sw.zeros([describeGpu(0).totalBytes - 100_000], { dtype: 'uint8' }),
      'OUT_OF_MEMORY',
      /zeros: cuda:0 .*123457/,
    );
    expect(held.sum().item()).toBe(123_457n);
  });

  it('never holds all the scores of attention, forward or backward', () => {
    const runtime = createRuntime({ device: 'cuda', seed: 0 });
    const length = 1024;
    const [query, key, value] = [0, 1, 2].map(() => runtime.randn([length, 4], { requiresGrad: true }));
    gpuOf(runtime, true);
    runtime.scaledDotProductAttention(query, key, value, { isCausal: true }).sum().backward();
    expect(gpuOf(runtime).peak).toBeLessThan((4 * length * length) / 4);
  });

  // In a process of its own: the emulator guards every touched page on every launch, and the pool would keep these.
  it('holds a shard of over 4 GiB, whose far end kernels reach', async () => {
    const script = `
      import { createRuntime } from './src/index.ts';
      const [sw, size] = [createRuntime({ device: 'cuda' }), 2 ** 32 + 4096];
      const x = sw.empty([size], { dtype: 'uint8' });
      x.narrow(0, 0, 4096).fill_(1);
      x.narrow(0, 2 ** 32, 4096).fill_(2).mul_(3);
      const sums = x.asStrided([2, 8], [2 ** 32, 1]).sum(1);
      const picked = x.indexSelect(0, sw.tensor([size - 1, 5], { dtype: 'int64' }));
      console.log([...sums.data(), ...picked.data()].join());`;
    expect(await succeeds(runNode([...TSX, '--input-type=module', '-e', script]))).toBe('8,48,6,1\n');
  });
});

describe('a long sum of products', () => {
  it.each([false, true])('does not stop growing at 2^24, exact %s', (exact) => {
    const runtime = createRuntime({ device: 'cuda', exact });
    // After the first term, a float32 sum would drop every one.
    const [length, side] = [3 * 2 ** 16 + 1, exact ? 1 : 16];
    const left = runtime.ones([side, length]);
    left.select(1, 0).fill_(2 ** 34);
    const right = runtime.ones([1, 1]).expand(length, side);
    for (const sum of [left.matmul(right).select(0, -1).select(0, -1), left.select(0, 0).dot(right.select(1, 0))]) {
      expect(Number(sum.item()) - 2 ** 34).toBeGreaterThanOrEqual(2 * 2 ** 16);
    }
  });
});

it('a batch of more products than a grid is deep gives each its own result', () => {
  const counts = sw.arange(2 ** 16 + 2, { dtype: 'float64' });
  const [left, right] = [
    sw.stack([counts, counts.neg()], 1).unsqueeze(1),
    sw.stack([counts.add(3), counts], 1).unsqueeze(2),
  ];
  expect(left.bmm(right).flatten().ne(counts.mul(3)).any().item()).toBe(false);
});

it('embedded ranks take a GPU each, and share when there are too few', async (context) => {
  context.skip(Boolean(process.env.REAL_GPU), 'it sets the number of emulated GPUs');
  const script = `
    import { createRuntime } from './src/index.ts';
    const sw = createRuntime({ device: 'cuda' });
    const x = sw.arange(3000, { dtype: 'float32', layout: sw.mesh({ p: 3 }).layout('p') });
    const held = sw.memory().filter(({ device }) => device !== 'cpu');
    const ranks = held.map(({ device, ranks }) => [device, ranks.filter(({ live }) => live > 0).map(({ rank }) => rank)]);
    console.log(JSON.stringify([ranks, x.flip([0]).cumsum(0).select(0, 1).item(), x.to({ device: 'cuda:1' }).sum().item()]));`;
  const output = await succeeds(
    runNode([...TSX, '--input-type=module', '-e', script], { env: { SHARDWISE_EMULATOR_GPUS: '2' } }),
  );
  expect(JSON.parse(output)).toEqual([
    [
      ['cuda:0', [0, 2]],
      ['cuda:1', [1]],
    ],
    5997,
    4_498_500,
  ]);
});
