import { existsSync, readFileSync } from 'node:fs';
import { afterEach, describe, expect, it, vi } from 'vitest';
import { chooseSimd, usableSimds } from '../../src/device/cpu/addon.js';

function under(setting: string): string[] {
  vi.stubEnv('SHARDWISE_SIMD', setting);
  expect(chooseSimd()).toBe(usableSimds().at(-1));
  return usableSimds();
}

afterEach(() => vi.unstubAllEnvs());

describe('the instruction set', () => {
  it.runIf(existsSync('/proc/cpuinfo'))('is the widest that the system lists', () => {
    const listed = readFileSync('/proc/cpuinfo', 'utf8').split(/\s+/);
    const has = (...flags: string[]) => flags.every((flag) => listed.includes(flag));
    const wider = has('avx512f', 'avx512vl', 'avx512bw', 'avx512dq') ? 'avx512' : 'avx2';
    expect(under('auto').at(-1)).toBe(has('avx2', 'fma', 'f16c') ? wider : 'portable');
  });

  it('is limited by SHARDWISE_SIMD, which never picks one that the CPU lacks', () => {
    const all = under('');
    expect(['portable', 'avx2', 'avx512'].map(under)).toEqual([['portable'], all.slice(0, 2), all]);
  });
});
