/** JSON from files that anyone may have written. */
import { ShardwiseError } from '../../errors.js';
import { MAX_JSON_BYTES, MAX_JSON_DEPTH, MAX_JSON_ITEMS } from '../../limits.js';
import { badFile, type InputFile } from './files.js';

const [QUOTE, BACKSLASH, COLON, OPEN_LIST, CLOSE_LIST, OPEN_OBJECT, CLOSE_OBJECT] = Buffer.from('"\\:[]{}');

export function isRecord(value: unknown): value is Record<string, unknown> {
  if (typeof value !== 'object' || value === null) return false;
  const prototype: unknown = Object.getPrototypeOf(value);
  return prototype === null || Object.getPrototypeOf(prototype) === null;
}

export function isCount(value: unknown): value is number {
  return Number.isSafeInteger(value) && (value as number) >= 0 && !Object.is(value, -0);
}

export function areCounts(value: unknown): value is number[] {
  return Array.isArray(value) && value.every(isCount);
}

function tooLarge(path: string, excess: string): ShardwiseError {
  return new ShardwiseError(
    'TOO_LARGE',
    `the JSON of ${path} ${excess}. Unless the file is damaged, store fewer or smaller entries in it.`,
  );
}

function checkLength(path: string, length: number): void {
  if (length > MAX_JSON_BYTES) throw tooLarge(path, `takes ${length} bytes, where ${MAX_JSON_BYTES} is the most`);
}

/** Counts the keys, and refuses text that would exhaust the heap or the stack once parsed. */
function measure(path: string, bytes: Uint8Array): number {
  checkLength(path, bytes.length);
  let [keys, containers, depth] = [0, 0, 0];
  for (let i = 0; i < bytes.length; i++) {
    const byte = bytes[i];
    if (byte === QUOTE) {
      for (i++; i < bytes.length && bytes[i] !== QUOTE; i++) if (bytes[i] === BACKSLASH) i++;
    } else if (byte === COLON) keys++;
    else if (byte === CLOSE_LIST || byte === CLOSE_OBJECT) depth--;
    else if (byte === OPEN_LIST || byte === OPEN_OBJECT) {
      containers++;
      if (++depth > MAX_JSON_DEPTH) throw tooLarge(path, `nests more than ${MAX_JSON_DEPTH} deep`);
    }
  }
  if (keys + containers > MAX_JSON_ITEMS)
    throw tooLarge(path, `has more than ${MAX_JSON_ITEMS} keys, lists and objects`);
  return keys;
}

function keysIn(value: unknown): number {
  if (typeof value !== 'object' || value === null) return 0;
  const items: unknown[] = Array.isArray(value) ? value : Object.values(value);
  return items.reduce<number>((sum, item) => sum + keysIn(item), Array.isArray(value) ? 0 : items.length);
}

/** The bytes of some JSON in a file, refused before they are allocated if they are too many. */
export function readJsonBytes(file: InputFile, position: number, length: number): Buffer {
  checkLength(file.path, length);
  return file.bytes(position, length);
}

/** A JSON object. A repeated key is refused, since readers differ on which of the two counts. */
export function parseObject(path: string, bytes: Uint8Array): Record<string, unknown> {
  const keys = measure(path, bytes);
  let value: unknown;
  try {
    value = JSON.parse(new TextDecoder('utf-8', { fatal: true, ignoreBOM: true }).decode(bytes));
  } catch {
    throw badFile(path, 'has text that is not JSON in UTF-8');
  }
  if (!isRecord(value)) throw badFile(path, 'has JSON that is not an object');
  if (keysIn(value) !== keys) throw badFile(path, 'repeats a key in its JSON');
  return value;
}

/** JSON text as bytes, refused if {@link parseObject} would refuse its size. */
export function encodeJson(path: string, text: string): Buffer {
  const bytes = Buffer.from(text);
  measure(path, bytes);
  return bytes;
}
