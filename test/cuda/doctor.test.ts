import { readdirSync, symlinkSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { expect, it } from 'vitest';
import { runNode } from '../program.js';
import { scratchFolder } from '../scratch.js';
import { describeEmulated, emulated } from './emulated.js';

const { root, write } = scratchFolder();

async function doctor(env: Record<string, string>, settings = {}) {
  const all = { ...(await emulated(settings)), MPIRUN: join(root, 'nothing'), ...env };
  const { status, stdout } = await runNode(['dist/cli/main.js', 'doctor'], { env: all });
  return [status, stdout.split('\n')];
}

/** A folder with the emulator's other libraries. */
async function without(stem: string): Promise<Record<string, string>> {
  const [from, to] = [(await emulated()).SHARDWISE_CUDA_PATH, dirname(write(`${stem}/README`, ''))];
  for (const name of readdirSync(from)) if (!name.startsWith(stem)) symlinkSync(join(from, name), join(to, name));
  return { SHARDWISE_CUDA_PATH: to };
}

const saying = (status: number, ...rows: RegExp[]) => [
  status,
  expect.arrayContaining(rows.map((row) => expect.stringMatching(row))),
];

describeEmulated('shardwise doctor', () => {
  it('names each part of CUDA, and tries them', async () => {
    expect(await doctor({}, { GPUS: 2 })).toEqual(
      saying(
        0,
        /CUDA +ok .*CUDA 13.0/,
        /GPUs +ok +cuda:0 is Emulated GPU \(sm_90, 8.0 GiB\); cuda:1/,
        /NVRTC +ok +13.0/,
        /cuBLAS +ok/,
        /NCCL +ok/,
        /cache +ok/,
        /trial +ok +a kernel and a product/,
      ),
    );
  });

  it('finds a machine without CUDA, or without a GPU, well', async () => {
    expect(await doctor({ SHARDWISE_CUDA_PATH: root })).toEqual(
      saying(0, /CUDA +absent .*Install NVIDIA's driver/, /NVRTC +absent .*cuda-nvrtc/, /NCCL +absent/),
    );
    expect(await doctor({}, { GPUS: 0 })).toEqual(saying(0, /GPUs +absent .*finds no GPU/, /NVRTC +ok/));
  });

  it('says what to install, and tries the rest', async () => {
    expect(await doctor({ ...(await without('libcublas')), SHARDWISE_CACHE: write('file', '') })).toEqual(
      saying(0, /cuBLAS +absent .*nvidia-cublas/, /cache +absent .*SHARDWISE_CACHE/, /trial +ok +a kernel on/),
    );
  });

  it('fails if a GPU that has all it needs cannot run a kernel', async () => {
    expect(await doctor({}, { MEMORY: 1 })).toEqual(saying(1, /trial +FAULT .*no room/));
  });
});
