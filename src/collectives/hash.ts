/** Hashes of 32 bits that are the same in every process. They catch mistakes, and would not stop an attacker. */
import { isPlainObject } from '../errors.js';
import { Layout } from '../layout/layout.js';

const DEEPEST = 8;

const double = new Float64Array(1);
const halves = new Int32Array(double.buffer);

/** Takes in 32 bits. */
export function mixWord(hash: number, word: number): number {
  const x = (Math.imul(hash ^ word, 0x9e3779b1) + 0x7f4a7c15) | 0;
  return Math.imul(x ^ (x >>> 15), 0x85ebca6b) ^ (x >>> 13);
}

/** Takes in a whole number. */
export function mix(hash: number, value: number): number {
  return mixWord(hash, value ^ (value / 2 ** 32));
}

export function mixText(hash: number, text: string): number {
  for (let i = 0; i < text.length; i++) hash = Math.imul(hash, 31) + text.charCodeAt(i);
  return mix(hash, text.length);
}

/** Takes in any number. All NaNs are one. */
export function mixNumber(hash: number, value: number): number {
  if (Number.isNaN(value)) return mix(hash, -1);
  double[0] = value;
  return mixWord(mixWord(hash, halves[0]), halves[1]);
}

export function mixBigint(hash: number, value: bigint): number {
  return mix(mix(hash, Number(BigInt.asIntN(32, value))), Number(BigInt.asIntN(32, value >> 32n)));
}

/** Takes in plain data and layouts. Functions and other objects cannot be compared, and count as equal. */
export function mixValue(hash: number, value: unknown, depth: number = 0): number {
  if (typeof value === 'number') return mixNumber(hash, value);
  if (typeof value === 'bigint') return mixBigint(hash, value);
  if (typeof value === 'string' || typeof value === 'boolean') return mixText(hash, String(value));
  if (value instanceof Layout) return mixText(hash, value.key);
  if (depth === DEEPEST) return hash;
  if (Array.isArray(value))
    return value.reduce<number>((sum, item) => mixValue(sum, item, depth + 1), mix(hash, value.length));
  if (!isPlainObject(value)) return mix(hash, 0);
  // The order of the keys means nothing.
  let fields = 0;
  for (const key in value) if (value[key] !== undefined) fields ^= mixValue(mixText(1, key), value[key], depth + 1);
  return mix(hash, fields);
}
