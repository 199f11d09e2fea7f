/** A safetensors file is the header's length in 8 bytes, the header in JSON, and the tensors' bytes end to end. */
import { DTYPES, itemSize, type DType } from '../../dtype.js';
import { ShardwiseError, show } from '../../errors.js';
import { sizeOf, type Shape } from '../../layout/shape.js';
import { badFile, type InputFile } from './files.js';
import { areCounts, encodeJson, isRecord, parseObject, readJsonBytes } from './json.js';
import { WIDENINGS, type Widening } from './widening.js';

const METADATA = '__metadata__';
const LENGTH_BYTES = 8;

export const DTYPE_NAMES: Readonly<Record<DType, string>> = {
  bool: 'BOOL',
  uint8: 'U8',
  int8: 'I8',
  int16: 'I16',
  int32: 'I32',
  int64: 'I64',
  float16: 'F16',
  bfloat16: 'BF16',
  float32: 'F32',
  float64: 'F64',
};

export function dtypeNamed(name: unknown): DType | undefined {
  return DTYPES.find((dtype) => DTYPE_NAMES[dtype] === name);
}

/** The dtype that a stored one is read as. */
export function readingOf(name: string): { dtype: DType; widening?: Widening } | undefined {
  const widening = WIDENINGS.get(name);
  const dtype = widening?.dtype ?? dtypeNamed(name);
  return dtype && { dtype, widening };
}

export interface Described {
  readonly dtype: DType;
  readonly shape: Shape;
}

export function bytesOf({ dtype, shape, widening }: Described & { readonly widening?: Widening | undefined }): number {
  return shape.includes(0) ? 0 : sizeOf(shape) * (widening?.bytes ?? itemSize(dtype));
}

export interface HeaderEntry {
  /** As the file spells it; it may be one that shardwise lacks. */
  readonly dtype: string;
  readonly shape: Shape;
  /** Counted from the start of the file. */
  readonly start: number;
  readonly end: number;
}

export interface Header {
  readonly entries: ReadonlyMap<string, HeaderEntry>;
  readonly metadata: Record<string, string>;
}

/** The bytes before the data: the length and the JSON. */
export function readHeaderBytes(file: InputFile): Buffer {
  const prefix = file.bytes(0, LENGTH_BYTES);
  const length = prefix.readBigUInt64LE();
  if (length > file.size - LENGTH_BYTES)
    throw badFile(
      file.path,
      `has ${file.size} bytes, too few for safetensors with the header of ${length} that it declares`,
    );
  return Buffer.concat([prefix, readJsonBytes(file, LENGTH_BYTES, Number(length))]);
}

/** Checks that the entries cover the rest of the file exactly, so no shape can ask for more than the file holds. */
export function parseHeader({ path, size }: InputFile, bytes: Buffer): Header {
  const fields = new Map(Object.entries(parseObject(path, bytes.subarray(LENGTH_BYTES))));
  const metadata = fields.get(METADATA) ?? {};
  fields.delete(METADATA);
  if (!isTextRecord(metadata)) throw badFile(path, `has metadata ${show(metadata)}, which is not all strings`);

  const entries = [...fields].map(([name, field]): [string, HeaderEntry] => {
    const { dtype, shape, data_offsets: offsets } = isRecord(field) ? field : ({} as Record<string, unknown>);
    if (typeof dtype !== 'string' || !areCounts(shape) || !areCounts(offsets) || offsets.length !== 2)
      throw badFile(path, `describes ${show(name)} as ${show(field)}, not by a dtype, a shape and two data_offsets`);
    const known = readingOf(dtype);
    const length = offsets[1] - offsets[0];
    if (known ? length !== bytesOf({ ...known, shape }) : length < 0)
      throw badFile(path, `gives ${show(name)} ${length} bytes, which does not fit ${show(dtype)} ${show(shape)}`);
    return [name, { dtype, shape, start: bytes.length + offsets[0], end: bytes.length + offsets[1] }];
  });
  entries.sort(([, a], [, b]) => a.start - b.start || a.end - b.end);
  let reached = bytes.length;
  for (const [name, { start, end }] of entries) {
    if (start !== reached) throw badFile(path, `has ${start < reached ? 'an overlap' : 'a gap'} before ${show(name)}`);
    reached = end;
  }
  if (reached !== size) throw badFile(path, `has ${size} bytes, but its header accounts for ${reached}`);
  return { entries: new Map(entries), metadata };
}

export function isTextRecord(value: unknown): value is Record<string, string> {
  return isRecord(value) && Object.values(value).every((item) => typeof item === 'string');
}

/** The order in which to store tensors so that each is aligned: wider elements first. */
export function inAlignedOrder<Item extends Described>(items: readonly Item[]): Item[] {
  return items.toSorted((a, b) => itemSize(b.dtype) - itemSize(a.dtype));
}

/** The bytes that go before these tensors, which follow in this order. */
export function encodeHeader(
  path: string,
  tensors: readonly (Described & { readonly name: string })[],
  metadata: Readonly<Record<string, string>>,
): Buffer {
  const names = tensors.map(({ name }) => name);
  // Half a surrogate pair has no UTF-8, and other readers refuse its escape.
  const broken = [...names, ...Object.entries(metadata).flat()].find((text) => /\p{Surrogate}/u.test(text));
  if (broken !== undefined || names.includes(METADATA)) {
    throw new ShardwiseError(
      'INVALID_ARGUMENT',
      `safetensors cannot hold ${show(broken ?? METADATA)}, which is ${broken ? 'not valid Unicode' : 'a reserved name'}. Change it.`,
    );
  }
  let end = 0;
  const fields = tensors.map(({ name, dtype, shape }): [string, unknown] => [
    name,
    { dtype: DTYPE_NAMES[dtype], shape, data_offsets: [end, (end += bytesOf({ dtype, shape }))] },
  ]);
  const text = JSON.stringify(Object.fromEntries([[METADATA, metadata], ...fields]));
  const json = encodeJson(path, text + ' '.repeat(-Buffer.byteLength(text) & 7));
  const prefix = Buffer.alloc(LENGTH_BYTES);
  prefix.writeBigUInt64LE(BigInt(json.length));
  return Buffer.concat([prefix, json]);
}
