/** Element types of files that shardwise lacks, and reads as a dtype that holds each of their values. */
import type { DType } from '../../dtype.js';
import { ShardwiseError } from '../../errors.js';

export interface Widening {
  /** Of a stored element. */
  readonly bytes: number;
  readonly dtype: DType;
  /** Both sides are little-endian and aligned. */
  widen(stored: Uint8Array, into: Uint8Array, path: string): void;
}

const shorts = (bytes: Uint8Array): Uint16Array => new Uint16Array(bytes.buffer, bytes.byteOffset, bytes.length / 2);
const words = (bytes: Uint8Array): Uint32Array => new Uint32Array(bytes.buffer, bytes.byteOffset, bytes.length / 4);

function widenWords(stored: Uint8Array, into: Uint8Array): void {
  const [from, to] = [words(stored), words(into).fill(0)];
  for (let i = 0; i < from.length; i++) to[2 * i] = from[i];
}

function copyIfSigned(stored: Uint8Array, into: Uint8Array, path: string): void {
  for (let at = 0; at < stored.length; at += 8) {
    if (stored[at + 7] < 0x80) continue;
    const value = new DataView(stored.buffer, stored.byteOffset).getBigUint64(at, true);
    throw new ShardwiseError(
      'DTYPE',
      `${path} holds the uint64 ${value}, which int64 cannot hold. Save it as int64 or float64.`,
    );
  }
  into.set(stored);
}

/** Every float of 8 bits is a bfloat16, which is the upper half of a float32. */
function float8(valueOf: (byte: number) => number): Widening {
  const table = new Uint32Array(Float32Array.from({ length: 256 }, (_, byte) => valueOf(byte)).buffer);
  return {
    bytes: 1,
    dtype: 'bfloat16',
    widen(stored, into): void {
      const to = shorts(into);
      for (let i = 0; i < stored.length; i++) to[i] = table[stored[i]] >>> 16;
    },
  };
}

function finite(byte: number, fractionBits: number, bias: number): number {
  const [exponent, fraction] = [(byte & 0x7f) >> fractionBits, (byte % 2 ** fractionBits) / 2 ** fractionBits];
  return (byte < 0x80 ? 1 : -1) * (exponent === 0 ? 2 * fraction : 1 + fraction) * 2 ** (exponent - bias);
}

function e5m2(byte: number): number {
  const size = byte & 0x7f;
  return size > 0x7c ? NaN : finite(byte, 2, 15) * (size === 0x7c ? Infinity : 1);
}

/** By their names in safetensors. */
export const WIDENINGS: ReadonlyMap<string, Widening> = new Map<string, Widening>([
  ['U16', { bytes: 2, dtype: 'int32', widen: (stored, into): void => words(into).set(shorts(stored)) }],
  ['U32', { bytes: 4, dtype: 'int64', widen: widenWords }],
  ['U64', { bytes: 8, dtype: 'int64', widen: copyIfSigned }],
  ['F8_E4M3', float8((byte) => ((byte & 0x7f) === 0x7f ? NaN : finite(byte, 3, 7)))],
  ['F8_E5M2', float8(e5m2)],
  ['F8_E4M3FNUZ', float8((byte) => (byte === 0x80 ? NaN : finite(byte, 3, 8)))],
  ['F8_E5M2FNUZ', float8((byte) => (byte === 0x80 ? NaN : finite(byte, 2, 16)))],
  ['F8_E8M0', float8((byte) => (byte === 0xff ? NaN : 2 ** (byte - 127)))],
]);
