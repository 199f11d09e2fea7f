/** Tells a sound file of another format from a damaged one. */
/* eslint-disable no-control-regex */
import { ShardwiseError } from '../../errors.js';
import { quietly, type Input } from './files.js';

const START_BYTES = 512;
const FROM_PYTORCH =
  "a file of torch.save, which holds Python objects. Convert it in Python: safetensors.torch.save_file(torch.load(path), 'model.safetensors')";

/** By their first bytes, as Latin-1. A ZIP archive begins with the name of its first member. */
const FORMATS: readonly (readonly [name: string, start: RegExp, advice: string])[] = [
  [
    'lfs',
    /^version https:\/\/(git-lfs|hawser)\./,
    'a Git LFS pointer, not the file itself. Fetch that with "git lfs pull"',
  ],
  ['torch', /^PK\x03\x04[^]{26,}\/data\.pkl/, FROM_PYTORCH],
  ['torch', /^\x80[\x02-\x05][^]{0,9}\x8a\x0a\x6c\xfc\x9c\x46\xf9\x20\x6a\xa8\x50\x19/, FROM_PYTORCH],
  ['npz', /^PK\x03\x04[^]{26,}\.npy/, 'a NumPy .npz archive. Read it with loadNpz'],
  ['npy', /^\x93NUMPY/, 'a NumPy .npy file. Read it with loadNpy'],
  ['safetensors', /^[^]{4}\0{4}\{"/, 'a safetensors file. Read it with loadSafetensors'],
  ['torch', /^PK\x03\x04[^]{26}[^/]+\/(data\/\d|code\/)/, FROM_PYTORCH],
  [
    'pickle',
    /^\x80[\x02-\x05][\x95}\](c]/,
    'a Python pickle. Load it in Python, and save its arrays with safetensors or NumPy',
  ],
  ['hdf5', /^\x89HDF\r\n/, 'an HDF5 file. Load it in Python, and save its arrays with safetensors or NumPy'],
  ['gzip', /^\x1f\x8b\x08/, 'compressed with gzip. Unpack it first'],
  ['gguf', /^GGUF/, 'a GGUF file. Get the same weights as safetensors'],
  ['html', /^\s*<(!doctype )?html/i, 'a web page. Download the file that it shows'],
];

/** Runs `parse`. If that finds the file bad, and it is not of the expected format, the error says what it is. */
export function parsedAs<Result>(expected: string, file: Input, parse: () => Result): Result {
  try {
    return parse();
  } catch (error) {
    if (!(error instanceof ShardwiseError) || error.code !== 'BAD_FILE') throw error;
    let start = '';
    quietly(() => (start = file.bytes(0, Math.min(file.size, START_BYTES)).toString('latin1')));
    const [name, , advice] = FORMATS.find(([, pattern]) => pattern.test(start)) ?? [expected];
    throw name === expected ? error : new ShardwiseError('BAD_FILE', `${file.path} is ${advice}.`);
  }
}
