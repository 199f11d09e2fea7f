/** The members of a ZIP archive. One that is not compressed is read where it lies, so it may be of any size. */
import { crc32, inflateRawSync } from 'node:zlib';
import { ShardwiseError, show } from '../../errors.js';
import { MAX_JSON_BYTES, MAX_SHARD_BYTES } from '../../limits.js';
import { badFile, Input } from './files.js';

const signature = (first: number, second: number): Buffer => Buffer.of(0x50, 0x4b, first, second);
const [LOCAL, ENTRY, END, LOCATOR] = [signature(3, 4), signature(1, 2), signature(5, 6), signature(6, 7)];
const [LOCAL_BYTES, ENTRY_BYTES, END_BYTES, LOCATOR_BYTES, END_64_BYTES] = [30, 46, 22, 20, 56];
const MOST_COMMENT_BYTES = 0xffff;
const [STORED, DEFLATED] = [0, 8];
/** In a field of 32 bits, this says that the value is in the extra field of ZIP64. */
const ELSEWHERE = 0xffffffff;
const CHECKED_BYTES = 2 ** 22;

export interface Member {
  readonly name: string;
  readonly isEncrypted: boolean;
  readonly method: number;
  readonly checksum: number;
  readonly size: number;
  readonly packedSize: number;
  /** Of its bytes in the archive. */
  readonly start: number;
}

const long = (bytes: Buffer, at: number): number => Number(bytes.readBigUInt64LE(at));
const beginsWith = (bytes: Buffer, mark: Buffer): boolean => bytes.subarray(0, mark.length).equals(mark);

function directoryOf(file: Input): Buffer {
  const length = Math.min(file.size, LOCATOR_BYTES + END_BYTES + MOST_COMMENT_BYTES);
  const tail = file.bytes(file.size - length, length);
  const end = length < END_BYTES ? -1 : tail.lastIndexOf(END, -END_BYTES);
  if (end < 0) throw badFile(file.path, 'does not end as a ZIP archive does');
  let [size, start] = [tail.readUInt32LE(end + 12), tail.readUInt32LE(end + 16)];
  if (end >= LOCATOR_BYTES && beginsWith(tail.subarray(end - LOCATOR_BYTES), LOCATOR)) {
    const record = file.bytes(long(tail, end - LOCATOR_BYTES + 8), END_64_BYTES);
    [size, start] = [long(record, 40), long(record, 48)];
  }
  if (size > MAX_JSON_BYTES) throw badFile(file.path, `declares a directory of ${size} bytes`);
  return file.bytes(start, size);
}

function zip64Field(extra: Buffer): Buffer {
  let at = 0;
  while (extra.readUInt16LE(at) !== 1) at += 4 + extra.readUInt16LE(at + 2);
  return extra.subarray(at + 4, at + 4 + extra.readUInt16LE(at + 2));
}

/** Where the bytes after a local header start. Its name is the only check of the directory's. */
function startAfter(file: Input, header: number, name: Buffer): number {
  const local = file.bytes(header, LOCAL_BYTES + name.length);
  if (!beginsWith(local, LOCAL) || local.readUInt16LE(26) !== name.length || !local.subarray(LOCAL_BYTES).equals(name))
    throw new RangeError();
  return header + local.length + local.readUInt16LE(28);
}

/** The first entry of a directory, and its length. It throws a RangeError if that is malformed. */
function entryIn(file: Input, bytes: Buffer): [Member, number] {
  const [name, extra, comment] = [28, 30, 32].map((at) => bytes.readUInt16LE(at));
  const length = ENTRY_BYTES + name + extra + comment;
  if (!beginsWith(bytes, ENTRY) || length > bytes.length) throw new RangeError();
  let taken = 0;
  const [size, packedSize, header] = [24, 20, 42]
    .map((at) => bytes.readUInt32LE(at))
    .map((value) =>
      value === ELSEWHERE ? long(zip64Field(bytes.subarray(ENTRY_BYTES + name, length - comment)), 8 * taken++) : value,
    );
  const start = startAfter(file, header, bytes.subarray(ENTRY_BYTES, ENTRY_BYTES + name));
  const member = {
    name: bytes.toString('utf8', ENTRY_BYTES, ENTRY_BYTES + name),
    isEncrypted: bytes[8] % 2 === 1,
    method: bytes.readUInt16LE(10),
    checksum: bytes.readUInt32LE(16),
  };
  return [{ ...member, size, packedSize, start }, length];
}

export function membersOf(file: Input): Member[] {
  const members = new Map<string, Member>();
  for (let rest = directoryOf(file); rest.length > 0;) {
    let member: Member, length: number;
    try {
      [member, length] = entryIn(file, rest);
    } catch (error) {
      if (error instanceof ShardwiseError) throw error;
      throw badFile(file.path, 'has a malformed ZIP directory');
    }
    if (members.has(member.name)) throw badFile(file.path, `has ${show(member.name)} twice`);
    members.set(member.name, member);
    rest = rest.subarray(length);
  }
  return [...members.values()];
}

class MemberInput extends Input {
  constructor(
    readonly path: string,
    readonly size: number,
    readonly read: Input['read'],
  ) {
    super();
  }
}

function inflated(path: string, packed: Buffer, size: number): Buffer {
  try {
    const bytes = inflateRawSync(packed, { maxOutputLength: Math.max(size, 1) });
    if (bytes.length === size) return bytes;
  } catch {
    // Reported below.
  }
  throw badFile(path, `does not inflate to its ${size} bytes`);
}

/** With `verifies`, all of the member is first read for its checksum. */
export function openMember(file: Input, member: Member, verifies: boolean): Input {
  const { name, method, size, packedSize, start } = member;
  const path = `${show(name)} in ${file.path}`;
  if (member.isEncrypted || (method !== STORED && method !== DEFLATED))
    throw new ShardwiseError(
      'BAD_FILE',
      `${path} is encrypted, or packed by a method other than deflate. Write it with numpy.savez.`,
    );
  if (start + packedSize > file.size || (method === STORED && size !== packedSize))
    throw badFile(path, 'is not as the ZIP directory says');
  if (method === DEFLATED && Math.max(size, packedSize) >= MAX_SHARD_BYTES)
    throw new ShardwiseError(
      'TOO_LARGE',
      `${path} has ${size} bytes, and a compressed array must have under 2^32. Save it with numpy.savez.`,
    );
  const whole = method === DEFLATED ? inflated(path, file.bytes(start, packedSize), size) : undefined;
  const input = new MemberInput(path, size, (position, into) =>
    whole ? into.set(whole.subarray(position, position + into.length)) : file.read(start + position, into),
  );
  if (!verifies) return input;
  let checksum = 0;
  for (let at = 0; at < size; at += CHECKED_BYTES)
    checksum = crc32(input.bytes(at, Math.min(CHECKED_BYTES, size - at)), checksum);
  if (checksum !== member.checksum) throw badFile(path, 'fails its checksum');
  return input;
}
