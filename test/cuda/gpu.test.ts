/** The addon, under the device layer: its order of work, and its errors. */
import { describe, expect, it } from 'vitest';
import { scratchFolder } from '../scratch.js';
import { assertRefuses } from '../suites/suite.js';
import { Gpu, launch, wordsAfter, wordsAt } from './bare.js';
import { describeEmulated, emulated, runBare } from './emulated.js';

const { root } = scratchFolder();
const refusal = (code: string, message: RegExp) => ({
  name: 'ShardwiseError',
  code,
  message: expect.stringMatching(message),
});

describe('a GPU', () => {
  it('takes the bytes of an upload at once, though more are queued than it can stage', () => {
    const [gpu, pieces, bytes] = [Gpu.open(0), 30, 700_001];
    const [address, piece] = [gpu.allocate(pieces * bytes)!, new Uint8Array(bytes)];
    for (let k = 0; k < pieces; k++) gpu.upload(address + k * bytes, piece.fill(k));
    const all = Buffer.alloc(pieces * bytes);
    gpu.download(address, all);
    expect(all.findIndex((byte, i) => byte !== Math.floor(i / bytes))).toBe(-1);

    const pinned = gpu.pinned(all.length).subarray(0, all.length);
    gpu.upload(address, pinned.fill(1));
    pinned.fill(2);
    expect(wordsAt(address + all.length - 4, 1)).toEqual([0x01010101]);
    gpu.free(address);
  });

  it('gives a block more than 48 KiB of shared memory', () => {
    const body = 'extern __shared__ unsigned s[]; s[15000 + t] = 7; __syncthreads(); *out = s[15000];';
    expect(wordsAfter(body, 1, { sharedBytes: 61_000 })).toEqual([7]);
  });

  it('goes on after a failed compile, a refused launch, a bad range and too large an allocation', () => {
    const gpu = Gpu.open(0);
    const out = gpu.allocate(4)!;
    assertRefuses(() => launch('noSuchName = 1;', out), 'KERNEL', /compiling trial of trial.cu[^]*noSuchName/);
    assertRefuses(() => gpu.kernel('../copy', 'sw::move'), 'KERNEL', /has no file '..\/copy.cu'/);
    assertRefuses(() => launch('', out, { threads: 2048 }), 'KERNEL', /launching trial \(1 blocks of 2048 threads/);
    assertRefuses(() => launch('', out, { sharedBytes: 2 ** 20 }), 'KERNEL', /1048576 shared bytes/);
    assertRefuses(() => gpu.upload(out + 1, new Uint8Array(4)), 'INVALID_ARGUMENT', /not inside an allocation/);
    assertRefuses(() => gpu.free(out + 1), 'INVALID_ARGUMENT', /not the start/);
    expect(gpu.allocate(2 * gpu.totalBytes)).toBeUndefined();
    expect(wordsAfter('*out = 5;', 1)).toEqual([5]);
  });
});

describeEmulated('a machine', () => {
  const TRIAL = "return wordsAfter('*out = 5;', 1)";

  it.each([
    ['no driver', {}, { SHARDWISE_CUDA_PATH: root }, /NVIDIA driver \(libcuda.so\) was not found.*Install/],
    ['no GPU', { GPUS: 0 }, {}, /finds no GPU/],
    ['its GPUs hidden', {}, { CUDA_VISIBLE_DEVICES: '' }, /CUDA_VISIBLE_DEVICES is ''/],
    ['an old driver', { DRIVER: 11080 }, {}, /CUDA 11.8, too old.*525 or later/],
    ['a driver older than its NVRTC', { DRIVER: 12040 }, {}, /libnvrtc.so.13 is too new.*need CUDA 12/],
    ['a GPU older than its NVRTC', { ARCHITECTURE: 70 }, {}, /is too new.*need CUDA 12/],
  ])('with %s gives an error that says so', async (_, settings, env, message) => {
    const { result } = await runBare(TRIAL, { ...(await emulated(settings)), ...env });
    expect(result).toEqual(refusal('DEVICE', message));
  });

  it('says which GPUs there are when another is asked for', async () => {
    const { result } = await runBare('Gpu.open(2)', await emulated({ GPUS: 2 }));
    expect(result).toEqual(refusal('DEVICE', /no GPU 2. This process sees GPUs 0 to 1/));
  });

  it('with a GPU newer than its NVRTC runs PTX', async () => {
    expect((await runBare(TRIAL, await emulated({ ARCHITECTURE: 130 }))).result).toEqual([5]);
  });

  it('copies between GPUs in the order of both', async () => {
    const code = `const [from, to] = [0, 1].map((gpu) => Gpu.open(gpu).allocate(4));
      launch('*out = 5;', from);
      Gpu.open(1).copyFrom(to, Gpu.open(0), from, 4);
      launch('*out = 6;', from);
      return [...wordsAt(from, 1), ...wordsAt(to, 1, 1)];`;
    expect((await runBare(code, await emulated({ GPUS: 2 }))).result).toEqual([6, 5]);
  });
});
