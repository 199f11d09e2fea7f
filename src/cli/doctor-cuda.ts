/** What `doctor` says of CUDA. It is optional, so only a GPU that has all it needs and still fails is a fault. */
import { accessSync, constants, mkdirSync } from 'node:fs';
import type { LibraryName } from '../device/cuda/addon.js';
import { describeGpu, gpuCount, newestCuda } from '../device/cuda/gpu.js';
import { cacheFolder } from '../device/cuda/kernel-cache.js';
import { findLibrary, needLibrary } from '../device/cuda/libraries.js';
import { createRuntime } from '../index.js';
import { examined, type Finding, type Row } from './findings.js';

const gibibytes = (bytes: number): string => `${(bytes / 2 ** 30).toFixed(1)} GiB`;

function driver(): Finding {
  const { major, minor, path } = needLibrary('driver');
  return ['ok', `the driver runs CUDA ${major}.${minor}: ${path}`];
}

function gpus(): Finding {
  const each = Array.from({ length: gpuCount() }, (_, ordinal) => {
    const { name, architecture, totalBytes } = describeGpu(ordinal);
    return `cuda:${ordinal} is ${name} (sm_${architecture}, ${gibibytes(totalBytes)})`;
  });
  return ['ok', each.join('; ')];
}

function library(name: LibraryName, hasGpu: boolean): Finding {
  const found = findLibrary(name, hasGpu ? newestCuda(describeGpu(0).architecture) : undefined);
  if ('path' in found) return ['ok', `${found.major}.${found.minor}: ${found.path}`];
  const use = name === 'nccl' ? 'It only speeds up exchanges between GPUs. ' : '';
  return ['absent', use + found.reason];
}

function cache(): Finding {
  const folder = cacheFolder();
  try {
    mkdirSync(folder, { recursive: true, mode: 0o700 });
    accessSync(folder, constants.W_OK);
    return ['ok', `compiled kernels are kept in ${folder}`];
  } catch {
    return ['absent', `${folder} cannot be written, so every run compiles. Name another folder in SHARDWISE_CACHE.`];
  }
}

function trial(hasCublas: boolean): Finding {
  const sw = createRuntime({ device: 'cuda:0', transport: 'embedded' });
  const x = sw.tensor([1, 2, 3, 4], { shape: [2, 2] });
  const [work, got, wanted] = hasCublas
    ? ['a kernel and a product', x.add(x).matmul(x), '14,20,30,44']
    : ['a kernel', x.add(x), '2,4,6,8'];
  return String(got.data()) === wanted
    ? ['ok', `${work} on cuda:0 gave the right values`]
    : ['FAULT', `${work} on cuda:0 gave ${got.data()}, not ${wanted}. Please report it, with these lines.`];
}

export async function cudaRows(): Promise<Row[]> {
  if (process.platform !== 'linux') return [['CUDA', 'absent', 'the CUDA device needs Linux']];
  const rows = await examined({ CUDA: driver }, 'absent');
  const isOk = (part: string): boolean => rows.some(([name, verdict]) => name === part && verdict === 'ok');
  if (isOk('CUDA')) rows.push(...(await examined({ GPUs: gpus }, 'absent')));
  const find = (name: LibraryName) => (): Finding => library(name, isOk('GPUs'));
  rows.push(...(await examined({ NVRTC: find('nvrtc'), cuBLAS: find('cublas'), NCCL: find('nccl') }, 'absent')));
  if (isOk('GPUs') && isOk('NVRTC')) rows.push(...(await examined({ cache, trial: () => trial(isOk('cuBLAS')) })));
  return rows;
}
