/** Plain values in a checkpoint's index. What JSON lacks is an object with one key, so objects are wrapped too. */
import { ShardwiseError, show } from '../../errors.js';
import { MAX_VALUE_DEPTH } from '../../limits.js';
import { badFile } from './files.js';
import { isRecord } from './json.js';

/** What a checkpoint holds beside tensors. Every number comes back exactly, NaN and the infinities too. */
export type PlainValue =
  null | boolean | number | bigint | string | readonly PlainValue[] | { readonly [key: string]: PlainValue };

const SPECIAL_FLOATS: readonly unknown[] = ['NaN', 'Infinity', '-Infinity', '-0'];

export function encodeValue(value: unknown, where: string, depth: number = 0): unknown {
  if (value === null || typeof value === 'boolean' || typeof value === 'string') return value;
  if (typeof value === 'bigint') return { integer: String(value) };
  if (Object.is(value, -0)) return { float: '-0' };
  if (typeof value === 'number') return Number.isFinite(value) ? value : { float: String(value) };
  if (depth === MAX_VALUE_DEPTH) {
    throw new ShardwiseError(
      'TOO_LARGE',
      `${where} nests more than ${MAX_VALUE_DEPTH} deep, or contains itself. Flatten it.`,
    );
  }
  const inner = (item: unknown): unknown => encodeValue(item, where, depth + 1);
  if (Array.isArray(value)) return Array.from(value, inner);
  if (isRecord(value))
    return { object: Object.fromEntries(Object.entries(value).map(([key, item]) => [key, inner(item)])) };
  throw new ShardwiseError(
    'INVALID_ARGUMENT',
    `${where} holds ${show(value)}. Use numbers, bigints, strings, booleans, null, arrays and plain objects; ` +
      'a tensor must be a part, or directly in one.',
  );
}

export function decodeValue(json: unknown, path: string): PlainValue {
  if (Array.isArray(json)) return json.map((item) => decodeValue(item, path));
  if (!isRecord(json)) return json as PlainValue;
  const { integer, float, object } = json;
  if (typeof integer === 'string' && /^-?\d+$/.test(integer)) return BigInt(integer);
  if (SPECIAL_FLOATS.includes(float)) return Number(float);
  if (!isRecord(object)) throw badFile(path, `has the malformed value ${show(json)}`);
  return Object.fromEntries(Object.entries(object).map(([key, item]) => [key, decodeValue(item, path)]));
}
