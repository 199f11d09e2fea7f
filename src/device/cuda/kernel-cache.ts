/** Compiled kernels on disk. Any number of processes may share the folder, and none depends on it. */
import { createHash, randomUUID } from 'node:crypto';
import { mkdirSync, readFileSync, renameSync, rmSync, writeFileSync } from 'node:fs';
import { homedir } from 'node:os';
import { dirname, join } from 'node:path';
import type { CompiledKernel } from './addon.js';

const CHECKSUM_BYTES = 32;

export function cacheFolder(): string {
  const { SHARDWISE_CACHE, XDG_CACHE_HOME } = process.env;
  return join(SHARDWISE_CACHE || XDG_CACHE_HOME || join(homedir(), '.cache'), 'shardwise');
}

const fileOf = (key: string): string => join(cacheFolder(), `${key}.kernel`);

const checksum = (key: string, body: Uint8Array): Buffer => createHash('sha256').update(key).update(body).digest();

/** An entry is a checksum, the symbol, a zero byte and the image. The driver trusts an image, so all of it is checked. */
function read(key: string): CompiledKernel | undefined {
  let entry: Buffer;
  try {
    entry = readFileSync(fileOf(key));
  } catch {
    return undefined;
  }
  const body = entry.subarray(CHECKSUM_BYTES);
  if (!checksum(key, body).equals(entry.subarray(0, CHECKSUM_BYTES))) return undefined;
  const end = body.indexOf(0);
  return { symbol: body.toString('utf8', 0, end), image: body.subarray(end + 1) };
}

function write(key: string, { symbol, image }: CompiledKernel): void {
  const body = Buffer.concat([Buffer.from(`${symbol}\0`), image]);
  try {
    const file = fileOf(key);
    const draft = `${file}.${randomUUID()}.tmp`;
    mkdirSync(dirname(file), { recursive: true, mode: 0o700 });
    try {
      writeFileSync(draft, Buffer.concat([checksum(key, body), body]));
      renameSync(draft, file);
    } finally {
      rmSync(draft, { force: true });
    }
  } catch {
    // The kernel is then compiled again by the next process.
  }
}

/** `inputs` must hold everything that the result of `compile` depends on. */
export function cached(inputs: unknown, compile: () => CompiledKernel): CompiledKernel {
  const key = createHash('sha256').update(JSON.stringify(inputs)).digest('hex').slice(0, 40);
  const found = read(key);
  if (found) return found;
  const compiled = compile();
  write(key, compiled);
  return compiled;
}
