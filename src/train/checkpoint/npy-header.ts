/** A `.npy` file is a magic string, a version, the header's length, the header as a Python dict, and the elements. */
import { DTYPES, type DType } from '../../dtype.js';
import { ShardwiseError, show } from '../../errors.js';
import type { Shape } from '../../layout/shape.js';
import { MAX_NPY_HEADER_BYTES } from '../../limits.js';
import { badFile, type Input } from './files.js';
import { bytesOf, type Described } from './safetensors-header.js';
import { WIDENINGS, type Widening } from './widening.js';

const MAGIC = Buffer.from('\x93NUMPY', 'latin1');
const ALIGNMENT = 64;

const CODES: Readonly<Partial<Record<DType, string>>> = {
  bool: 'b1',
  uint8: 'u1',
  int8: 'i1',
  int16: 'i2',
  int32: 'i4',
  int64: 'i8',
  float16: 'f2',
  float32: 'f4',
  float64: 'f8',
};

const UNSIGNED: Readonly<Record<string, string>> = { u2: 'U16', u4: 'U32', u8: 'U64' };

/** A key and its value, which is a string, a truth value or a tuple, up to the comma or brace after it. */
const FIELD = /\s*(['"])(\w+)\1\s*:\s*('[^'\\]*'|"[^"\\]*"|True|False|\([^()]*\))\s*(?:,|(?=\}))/y;

export interface NpyHeader extends Described {
  readonly fortranOrder: boolean;
  readonly bigEndian: boolean;
  readonly widening?: Widening | undefined;
}

function lengthBytes(version: number): number {
  return version === 1 ? 2 : 4;
}

/** The header, and where the elements start. The file is known to hold them all. */
export function readNpyHeader(file: Input): NpyHeader & { readonly start: number } {
  const { path } = file;
  const prefix = file.bytes(0, MAGIC.length + 2);
  const [version, minor] = prefix.subarray(MAGIC.length);
  if (!prefix.subarray(0, MAGIC.length).equals(MAGIC) || version === 0) throw badFile(path, 'is not a .npy file');
  if (version > 3 || minor !== 0) {
    throw new ShardwiseError(
      'FILE_VERSION',
      `${path} has .npy version ${version}.${minor}. Save it as version 1.0, 2.0 or 3.0.`,
    );
  }
  const width = lengthBytes(version);
  const length = file.bytes(prefix.length, width).readUIntLE(0, width);
  if (length > MAX_NPY_HEADER_BYTES) {
    throw new ShardwiseError(
      'TOO_LARGE',
      `${path} declares a header of ${length} bytes, where ${MAX_NPY_HEADER_BYTES} is the most. Save a plain array of numbers.`,
    );
  }
  const header = parse(path, file.bytes(prefix.length + width, length).toString(version === 3 ? 'utf8' : 'latin1'));
  const start = prefix.length + width + length;
  // Bytes may follow, since `numpy.save` can put several arrays in one file.
  if (start + bytesOf(header) > file.size)
    throw badFile(path, `has ${file.size - start} bytes of data, too few for the shape ${show(header.shape)}`);
  return { ...header, start };
}

function parse(path: string, padded: string): NpyHeader {
  const text = padded.trim();
  const unsupported = (kind: string): ShardwiseError =>
    new ShardwiseError('DTYPE', `${path} holds ${kind}, which shardwise lacks. Convert it with astype first.`);
  if (/['"]descr['"]\s*:\s*\[/.test(text)) throw unsupported('a structured dtype');

  const fields: [string, string][] = [];
  let end = (FIELD.lastIndex = 1);
  for (let match; (match = FIELD.exec(text)); end = FIELD.lastIndex) fields.push([match[2], match[3]]);
  const { descr, fortran_order: order, shape: tuple } = Object.fromEntries(fields) as Partial<Record<string, string>>;
  const shape = parseShape(tuple ?? '');
  const isDict = text.startsWith('{') && text.slice(end).trim() === '}' && fields.length === 3;
  if (!isDict || !descr || !/^['"]/.test(descr) || (order !== 'True' && order !== 'False') || !shape)
    throw badFile(path, `has the header ${show(text)}, not a dict of descr, fortran_order and shape`);

  const code = descr.slice(1, -1).replace(/^[<>|=]/, '');
  const widening = WIDENINGS.get(UNSIGNED[code]);
  const dtype = widening?.dtype ?? DTYPES.find((candidate) => CODES[candidate] === (code === '?' ? 'b1' : code));
  if (!dtype) throw unsupported(`the dtype ${show(descr.slice(1, -1))}`);
  return { dtype, widening, shape, fortranOrder: order === 'True', bigEndian: descr[1] === '>' };
}

function parseShape(tuple: string): Shape | undefined {
  if (!tuple.startsWith('(')) return undefined;
  const items = tuple
    .slice(1, -1)
    .split(',')
    .map((item) => item.trim());
  // Python reads `(3)` as a number, and Python 2 wrote an L after a long integer.
  if (items.at(-1) === '') items.pop();
  else if (items.length === 1) return undefined;
  return items.every((item) => /^(0|[1-9]\d*)L?$/.test(item)) ? items.map((item) => parseFloat(item)) : undefined;
}

export function encodeNpyHeader({ dtype, shape, fortranOrder, bigEndian }: NpyHeader, version: number): Buffer {
  const code = CODES[dtype];
  if (!code) throw new ShardwiseError('DTYPE', `.npy has no ${dtype}. Cast it to float32, or use saveSafetensors.`);
  const order = code.endsWith('1') ? '|' : bigEndian ? '>' : '<';
  const tuple = `(${shape.join(', ')}${shape.length === 1 ? ',' : ''})`;
  const dict = `{'descr': '${order}${code}', 'fortran_order': ${fortranOrder ? 'True' : 'False'}, 'shape': ${tuple}, }`;
  const length = Buffer.alloc(lengthBytes(version));
  const used = MAGIC.length + 2 + length.length + dict.length + 1;
  const text = `${dict}${' '.repeat(-used & (ALIGNMENT - 1))}\n`;
  length.writeUIntLE(text.length, 0, length.length);
  return Buffer.concat([MAGIC, Buffer.of(version, 0), length, Buffer.from(text)]);
}
