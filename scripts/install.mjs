// Runs when the package is installed or rebuilt. It compiles only an addon whose prebuilt copy does not load here.
import { spawnSync } from 'node:child_process';
import { existsSync, rmSync } from 'node:fs';
import { fileURLToPath } from 'node:url';

process.chdir(fileURLToPath(new URL('..', import.meta.url)));

/** In another process, which a binary for another system may crash. @type {(name: string) => boolean} */
const loads = (name) => spawnSync(process.execPath, ['-e', `require('./build/${name}.node')`]).status === 0;

/** @type {(family: 'kernels' | 'cuda' | 'mpi', ...names: string[]) => boolean} */
function build(family, ...names) {
  for (const name of names) rmSync(`build/${name}.stamp`, { force: true });
  const { status } = spawnSync(process.execPath, ['scripts/build-native.mjs', family], { stdio: 'inherit' });
  rmSync('build/objects', { recursive: true, force: true });
  return status === 0;
}

// A clone has its sources, and is built by `npm run build`.
if (!existsSync('src')) {
  const kernels = ['kernels-portable', ...(process.arch === 'x64' ? ['kernels-avx2', 'kernels-avx512'] : [])];
  // The wide kernels cannot be tried on a CPU without their instructions, and are built with the portable ones.
  const usable = loads(kernels[0]) && kernels.every((name) => existsSync(`build/${name}.node`));
  if (!usable && !build('kernels', ...kernels)) process.exit(1);

  // It opens NVIDIA's libraries only at run time, so this needs no toolkit.
  if (process.platform === 'linux' && !loads('cuda') && !build('cuda', 'cuda')) {
    console.error('The CUDA addon was not built, so only the CPU will work.');
  }

  const hasMpi = spawnSync(process.env.MPICC || 'mpicc', ['-show']).status === 0;
  // It is never prebuilt, since it must be linked with the system's own MPI.
  if (hasMpi && !build('mpi', 'mpi')) {
    console.error('The MPI addon was not built, so only embedded ranks will work.');
  }
}
