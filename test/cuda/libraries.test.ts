import { symlinkSync } from 'node:fs';
import { delimiter, dirname, join, relative } from 'node:path';
import { describe, expect, it } from 'vitest';
import type { LibraryName } from '../../src/device/cuda/addon.js';
import { candidates } from '../../src/device/cuda/libraries.js';
import { scratchFolder } from '../scratch.js';
import { describeEmulated, emulated, runBare } from './emulated.js';
import { describeToolkit, folderWith } from './toolkit.js';

const { root, write } = scratchFolder();
const WHEELS = 'lib/python3.12/site-packages/nvidia';
const FILES = {
  toolkit: ['lib64/libnvrtc-builtins.so.12.4', 'lib64/libnvrtc.so.12'],
  conda: ['targets/x86_64-linux/lib/libnvrtc-builtins.so.13.0', 'targets/x86_64-linux/lib/libnvrtc.so.13'],
  venv: [`${WHEELS}/cuda_nvrtc/lib/libnvrtc-builtins.so.12.8`, `${WHEELS}/cuda_nvrtc/lib/libnvrtc.so.12`],
  'home/.local': [`${WHEELS}/cu13/lib/libnvrtc-builtins.so.13.0`, `${WHEELS}/cu13/lib/libnvrtc.so.13`],
};
const filesOf = (prefix: keyof typeof FILES) => FILES[prefix].map((file) => join(prefix, file));
const DECOYS = ['libnvrtc.so.11.2', 'libnvrtc.so.120', 'libnvrtc.alt.so.12', 'libnvrtc.so.12.4.127', 'libcuda.so.1'];
for (const [prefix, files] of Object.entries(FILES)) for (const file of files) write(join(prefix, file), '');
for (const file of DECOYS) write(`toolkit/lib64/${file}`, '');

/** Leaves out what the machine itself has. */
function found(name: LibraryName, folders: Record<string, string>, newestCuda?: number): string[][] {
  const env = Object.fromEntries(Object.entries(folders).map(([key, folder]) => [key, join(root, folder)]));
  const own = candidates(name, newestCuda, env).filter(([file]) => file.startsWith(root));
  return own.map((files) => files.map((file) => relative(root, file)));
}

describe('the search for a library', () => {
  const ALL = { HOME: 'home', VIRTUAL_ENV: 'venv', CONDA_PREFIX: 'conda', CUDA_HOME: 'toolkit' };

  it("tries a toolkit, a conda prefix and pip's wheels in that order, each with the library's companion", () => {
    expect(found('nvrtc', ALL)).toEqual((['toolkit', 'conda', 'venv', 'home/.local'] as const).map(filesOf));
  });

  it('finds wheels in a conda prefix', () => {
    expect(found('nvrtc', { CONDA_PREFIX: 'venv' })).toEqual([filesOf('venv')]);
  });

  it('leaves out a CUDA that is too new for the driver', () => {
    expect(found('nvrtc', ALL, 12)).toEqual([filesOf('toolkit'), filesOf('venv')]);
  });

  it("ends with the system's loader, which alone may give the driver", () => {
    expect(candidates('cublas', 13, {}).slice(-2)).toEqual([['libcublas.so.13'], ['libcublas.so.12']]);
    expect(candidates('driver', 13, { CUDA_HOME: join(root, 'toolkit') })).toEqual([['libcuda.so.1']]);
  });

  it('looks nowhere else when SHARDWISE_CUDA_PATH is set', () => {
    const env = { CONDA_PREFIX: join(root, 'conda'), SHARDWISE_CUDA_PATH: join(root, 'toolkit/lib64') };
    expect(candidates('nvrtc', 13, env)).toEqual([filesOf('toolkit').map((file) => join(root, file))]);
  });
});

describeEmulated('a library that does not load', () => {
  it('is passed over for the next, and named if there is none', async () => {
    const [env, broken] = [await emulated(), join(root, 'toolkit/lib64')];
    const find = async (...folders: string[]) =>
      (await runBare("return findLibrary('nvrtc')", { ...env, SHARDWISE_CUDA_PATH: folders.join(delimiter) })).result;
    expect(await find(broken, env.SHARDWISE_CUDA_PATH)).toMatchObject({ major: 13, minor: 0 });
    expect(await find(broken)).toEqual({
      reason: expect.stringMatching(/lib64\/libnvrtc.so.12 did not load.*Install/),
    });
  });
});

describeToolkit('the real NVRTC', ['libnvrtc.so'], () => {
  it('is found in the place of a wheel, and compiles there', async () => {
    const link = join(dirname(write(`real/${WHEELS}/cu13/README`, '')), 'lib');
    symlinkSync(folderWith('libnvrtc.so')!, link);
    const unset = { SHARDWISE_CUDA_PATH: '', CUDA_HOME: '', CUDA_PATH: '', CONDA_PREFIX: '' };
    const code = `const { image, symbol } = compileKernel(kernelSource('a.cu', '__global__ void f(int) {}'), 'f', 90);
      return [findLibrary('nvrtc').path, image.toString('latin1', 1, 4), symbol];`;
    const { result } = await runBare(code, { ...unset, VIRTUAL_ENV: join(root, 'real'), SHARDWISE_CACHE: root });
    expect(result).toEqual([expect.stringContaining(link), 'ELF', '_Z1fi']);
  });
});
