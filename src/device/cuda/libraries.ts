/** Finds NVIDIA's libraries in a toolkit, a conda prefix or pip's wheels, and opens each when it is first needed. */
import { readdirSync } from 'node:fs';
import { delimiter, join, resolve } from 'node:path';
import { ShardwiseError } from '../../errors.js';
import { loadCuda, type Library, type LibraryName } from './addon.js';

type Environment = Readonly<Record<string, string | undefined>>;

interface Description {
  readonly title: string;
  readonly stem: string;
  /** The versions in its file's name that will do, newest first. */
  readonly majors: readonly number[];
  /** A library that it opens by name alone, and that the loader would not look for beside it. */
  readonly companion?: string;
  readonly advice: string;
}

export const LIBRARIES: Readonly<Record<LibraryName, Description>> = {
  driver: {
    title: 'the NVIDIA driver',
    stem: 'libcuda',
    majors: [1],
    advice: "Install NVIDIA's driver, version 525 or later. A container must be started with access to the GPUs.",
  },
  nvrtc: {
    title: 'NVRTC',
    stem: 'libnvrtc',
    majors: [13, 12],
    companion: 'libnvrtc-builtins',
    advice: "Install the CUDA toolkit, conda-forge's cuda-nvrtc, or pip's nvidia-cuda-nvrtc-cu12.",
  },
  cublas: {
    title: 'cuBLAS',
    stem: 'libcublas',
    majors: [13, 12],
    companion: 'libcublasLt',
    advice: "Install the CUDA toolkit, conda-forge's libcublas, or pip's nvidia-cublas-cu12.",
  },
  nccl: {
    title: 'NCCL',
    stem: 'libnccl',
    majors: [2],
    advice: "Install conda-forge's nccl or pip's nvidia-nccl-cu12, version 2.17 or later.",
  },
};

function entries(folder: string, pattern: RegExp): string[] {
  try {
    const names = readdirSync(folder).filter((name) => pattern.test(name));
    return names.sort((a, b) => b.localeCompare(a, 'en', { numeric: true })).map((name) => join(folder, name));
  } catch {
    return [];
  }
}

function toolkitFolders(prefix: string): string[] {
  const targets = entries(join(prefix, 'targets'), /-linux$/).map((target) => join(target, 'lib'));
  return [join(prefix, 'lib64'), join(prefix, 'lib'), ...targets];
}

function wheelFolders(prefix: string): string[] {
  return ['lib', 'lib64']
    .flatMap((lib) => entries(join(prefix, lib), /^python3/))
    .flatMap((python) => entries(python, /^(site|dist)-packages$/))
    .flatMap((packages) => entries(join(packages, 'nvidia'), /./))
    .map((wheel) => join(wheel, 'lib'));
}

const given = (...values: (string | undefined)[]): string[] => values.filter((value): value is string => !!value);

/** Where the libraries of CUDA may be, in the order of preference. */
export function libraryFolders(env: Environment = process.env): string[] {
  if (env.SHARDWISE_CUDA_PATH) return given(...env.SHARDWISE_CUDA_PATH.split(delimiter)).map((path) => resolve(path));
  const user = env.PYTHONUSERBASE || (env.HOME && join(env.HOME, '.local'));
  const folders = [
    ...given(env.CUDA_HOME, env.CUDA_PATH, env.CONDA_PREFIX).flatMap(toolkitFolders),
    ...given(env.VIRTUAL_ENV, env.CONDA_PREFIX, user, '/usr/local', '/usr').flatMap(wheelFolders),
    ...toolkitFolders('/usr/local/cuda'),
  ];
  return [...new Set(folders.map((path) => resolve(path)))];
}

/**
 * The ways to open a library, best first. Each lists files, with the library after its companion.
 * A library from a CUDA newer than `newestCuda` is left out.
 */
export function candidates(name: LibraryName, newestCuda = Infinity, env: Environment = process.env): string[][] {
  const { stem, companion } = LIBRARIES[name];
  const majors = LIBRARIES[name].majors.filter((major) => major <= newestCuda);
  const inFolder = (folder: string, base: string, major: number): string[] =>
    entries(folder, new RegExp(`^${base}\\.so\\.${major}(\\.\\w+)*$`)).slice(-1);
  // A toolkit's copy of the driver is a stub, or is for another version of the kernel's module.
  const folders = name === 'driver' && !env.SHARDWISE_CUDA_PATH ? [] : libraryFolders(env);
  const found = folders.flatMap((folder) =>
    majors.flatMap((major) =>
      inFolder(folder, stem, major).map((file) => [...(companion ? inFolder(folder, companion, major) : []), file]),
    ),
  );
  return env.SHARDWISE_CUDA_PATH ? found : [...found, ...majors.map((major) => [`${stem}.so.${major}`])];
}

const opened = new Map<LibraryName, Library>();

/** The library, or why there is none. */
export function findLibrary(name: LibraryName, newestCuda = Infinity): Library | { reason: string } {
  if (opened.has(name)) return opened.get(name)!;
  const addon = loadCuda();
  const failures: string[] = [];
  const usable = candidates(name, newestCuda);
  for (const files of usable) {
    try {
      opened.set(name, addon.load(name, files));
      return opened.get(name)!;
    } catch (error) {
      const [file, { message }] = [files.at(-1)!, error as Error];
      const absent = !file.includes('/') && message.startsWith(`${file}: cannot open`);
      if (!absent) failures.push(`${file} did not load (${message}).`);
    }
  }
  const { title, stem, advice } = LIBRARIES[name];
  const explicit = process.env.SHARDWISE_CUDA_PATH;
  const tooNew = candidates(name)
    .map((files) => files.at(-1)!)
    .find((file) => file.includes('/') && !usable.some((files) => files.includes(file)));
  const notes = [
    `${title} (${stem}.so) was not found${explicit ? ` in SHARDWISE_CUDA_PATH, which is ${explicit}` : ''}.`,
    ...failures,
    ...(tooNew ? [`${tooNew} is too new: this driver and GPU need CUDA ${newestCuda}.`] : []),
    advice,
    explicit
      ? 'Or add its folder to that list.'
      : 'If it is installed elsewhere, see SHARDWISE_CUDA_PATH in docs/devices.md.',
  ];
  return { reason: notes.join(' ') };
}

export function needLibrary(name: LibraryName, newestCuda?: number): Library {
  const found = findLibrary(name, newestCuda);
  if ('reason' in found) throw new ShardwiseError('DEVICE', found.reason);
  return found;
}
