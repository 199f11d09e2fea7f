/** `npm run test:sanitized`: runs the kernels' tests on a build with AddressSanitizer and UBSan. It needs GCC on Linux. */
import { execFileSync, spawnSync } from 'node:child_process';
import { cpSync } from 'node:fs';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { usableSimds } from '../src/device/cpu/addon.js';
import { copyProject } from './project-copy.js';

const FLAGS =
  '-O1 -g1 -fno-omit-frame-pointer -fsanitize=address,undefined,float-cast-overflow -fno-sanitize-recover=all';
const TESTS = [
  ...[
    'kernels',
    'large-arrays',
    'assembly',
    'views',
    'factories',
    'elementwise',
    'reductions',
    'order',
    'random',
    'randperm',
    'bernoulli',
    'losses',
    'optimizers',
  ].map((name) => `test/unit/${name}`),
  'test/unit/linalg',
  'test/unit/indexing',
  'test/property/bad-input',
  'test/property/registry',
];

const cwd = fileURLToPath(new URL('../build/sanitized', import.meta.url));

function run(env: Record<string, string>, ...args: string[]): void {
  const { status } = spawnSync(process.execPath, args, { cwd, env: { ...process.env, ...env }, stdio: 'inherit' });
  if (status !== 0) process.exit(status ?? 1);
}

function library(name: string): string {
  return execFileSync(process.env.CXX || 'c++', [`-print-file-name=${name}`], { encoding: 'utf8' }).trim();
}

copyProject(cwd);
// Only the kernels that the tests will pick are built again; SHARDWISE_SIMD picks narrower ones.
const [simd, ...narrower] = usableSimds().reverse();
for (const other of narrower) cpSync(`build/kernels-${other}.node`, join(cwd, `build/kernels-${other}.node`));
run({ CXXFLAGS: FLAGS }, 'scripts/build-native.mjs', `kernels-${simd}`);
run(
  // Node itself is not built with the sanitizer, which must come first, and it frees little at its exit.
  {
    LD_PRELOAD: `${library('libasan.so')} ${library('libstdc++.so')}`,
    ASAN_OPTIONS: 'detect_leaks=0:allocator_may_return_null=1',
    UBSAN_OPTIONS: 'print_stacktrace=1',
    RUNS: process.env.RUNS ?? '12',
  },
  'node_modules/vitest/vitest.mjs',
  'run',
  ...(process.argv.length > 2 ? process.argv.slice(2) : TESTS),
);
