import { readdirSync, readFileSync, statSync } from 'node:fs';
import { join, relative } from 'node:path';
import { describe, expect, it } from 'vitest';
import { createRuntime, ShardwiseError } from '../../../src/index.js';
import {
  hasCheckpoint,
  loadCheckpoint,
  loadSafetensors,
  saveCheckpoint,
  saveSafetensors,
} from '../../../src/train/index.js';
import { diskFull, withDisk, type DiskCall } from '../../disk.js';
import { runNode, TSX } from '../../program.js';
import { scratchFolder } from '../../scratch.js';
import { assertRefuses } from '../../suites/suite.js';

const sw = createRuntime();
const scratch = scratchFolder();
const layout = sw.mesh({ dp: 2 }).layout('dp');
const filled = (value: number) => sw.full([1000], value, { dtype: 'float32', layout });
const save = (folder: string, step: number) => saveCheckpoint(sw, folder, { x: filled(step), step });

/** The step of a checkpoint, all of whose parts must be of that step. */
function stepIn(folder: string): number {
  const x = filled(-1);
  const { step } = loadCheckpoint<{ step: number }>(sw, folder, { x });
  expect(new Set(x.data() as Float32Array)).toEqual(new Set([step]));
  return step;
}

/** Runs `body` on a disk whose calls fail where `fails` says. Closing a file always frees it. */
function attempt(fails: (call: number) => boolean, body: () => void): { reached: boolean; threw: boolean } {
  let [calls, reached] = [0, false];
  const handle = ({ name, proceed }: DiskCall) => {
    if (!fails(calls++)) return proceed();
    reached = true;
    if (name === 'closeSync') proceed();
    return diskFull();
  };
  try {
    withDisk(handle, body);
    return { reached, threw: false };
  } catch (error) {
    expect(error).toBeInstanceOf(ShardwiseError);
    expect(error).toMatchObject({ code: 'IO', cause: { code: 'ENOSPC' } });
    return { reached, threw: true };
  }
}

const FAILURES = [
  ['one call fails', (at: number) => (call: number) => call === at],
  ['the disk stops for good, so that nothing is tidied', (at: number) => (call: number) => call >= at],
] as const;

describe('saveCheckpoint', () => {
  it.each(FAILURES)('leaves the old or the new checkpoint if, at any step, %s', (name, failing) => {
    const folder = join(scratch.root, name);
    const outcomes = new Set<string>();
    for (let at = 0, reached = true; reached; at++) {
      save(folder, 1);
      expect(readdirSync(folder)).toHaveLength(2);
      const outcome = attempt(failing(at), () => save(folder, 2));
      outcomes.add(`${outcome.threw ? 'threw' : 'returned'} with step ${stepIn(folder)}`);
      reached = outcome.reached;
    }
    expect([...outcomes].sort()).toEqual(['returned with step 2', 'threw with step 1', 'threw with step 2']);
  });

  it('leaves no checkpoint, or a whole one, if the first save stops at any step', () => {
    const found = new Set<number | undefined>();
    for (let at = 0, reached = true; reached; at++) {
      const folder = join(scratch.root, `first-${at}`);
      ({ reached } = attempt(FAILURES[1][1](at), () => save(folder, 2)));
      found.add(hasCheckpoint(sw, folder) ? stepIn(folder) : undefined);
    }
    expect([...found]).toEqual([undefined, 2]);
  });

  it('flushes all that is new before the rename, and the rename before removing anything', () => {
    const folder = join(scratch.root, 'order');
    save(folder, 1);
    const steps: string[] = [];
    withDisk(
      ({ name, path, proceed }) => {
        if (/^(fsync|rename|rm)Sync/.test(name))
          steps.push(`${name} ${relative(folder, path).replace(/shardwise-\w{16}/, 'data')}`);
        return proceed();
      },
      () => save(folder, 2),
    );
    expect(steps.slice(steps.indexOf('fsyncSync data/0.safetensors') - 1)).toEqual([
      'fsyncSync ',
      'fsyncSync data/0.safetensors',
      'fsyncSync data/shardwise-checkpoint.json',
      'fsyncSync data',
      'renameSync data/shardwise-checkpoint.json',
      'fsyncSync ',
      'rmSync data',
    ]);
  });

  it('keeps the new files if a rename is done but reported as failed', () => {
    const folder = join(scratch.root, 'network');
    save(folder, 1);
    withDisk(
      ({ name, proceed }) => (name === 'renameSync' ? (proceed(), diskFull()) : proceed()),
      () => assertRefuses(() => save(folder, 2), 'IO'),
    );
    expect(stepIn(folder)).toBe(2);
  });

  it('carries on after short writes and reads', () => {
    const folder = join(scratch.root, 'short');
    const shortened = ({ name, args, proceed }: DiskCall) => {
      if (name === 'writeSync') return proceed([args[0], (args[1] as Uint8Array).subarray(0, 77)]);
      return proceed(name === 'readSync' ? args.with(3, Math.min(args[3] as number, 77)) : args);
    };
    expect(withDisk(shortened, () => (save(folder, 3), stepIn(folder)))).toBe(3);
  });

  it("survives a kill, and the next save removes the remains but none of the user's files", async () => {
    const note = scratch.write('killed/shardwise-notes/plot.svg', 'mine');
    const folder = join(scratch.root, 'killed');
    save(folder, 1);
    const before = readdirSync(folder);
    const { status, stderr } = await runNode([...TSX, 'test/unit/checkpoint/killed-save.ts', folder]);
    expect(status, stderr).toBeNull();
    const [remains] = readdirSync(folder).filter((name) => !before.includes(name));
    expect(Math.floor(statSync(join(folder, remains, '0.safetensors')).size / 1000)).toBe(2);
    expect(stepIn(folder)).toBe(1);
    save(folder, 3);
    expect([stepIn(folder), readdirSync(folder).length, readFileSync(note, 'utf8')]).toEqual([3, 3, 'mine']);
  });
});

describe('saveSafetensors', () => {
  it.each([
    ['m.safetensors', {}, ['1 1', '2 2']],
    ['m.safetensors.index.json', { maxFileBytes: 1 }, ['1 1', 'none', '2 2']],
  ])('never leaves %s half new, nor a draft', (name, options, expected) => {
    const folder = join(scratch.root, `for-${name}`);
    const path = join(folder, name);
    const write = (value: number) => saveSafetensors(sw, path, { a: sw.tensor(value), b: sw.tensor(value) }, options);
    const found = new Set<string>();
    for (let at = 0, reached = true; reached; at++) {
      write(1);
      ({ reached } = attempt(FAILURES[0][1](at), () => write(2)));
      expect(readdirSync(folder).filter((file) => !file.startsWith('m'))).toEqual([]);
      const tensors = readdirSync(folder).includes(name) && loadSafetensors(sw, path).tensors;
      found.add(tensors ? `${tensors.a.item()} ${tensors.b.item()}` : 'none');
    }
    expect([...found]).toEqual(expected);
  });
});
