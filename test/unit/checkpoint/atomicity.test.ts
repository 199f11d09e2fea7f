import { chmodSync, existsSync, readdirSync, readFileSync, statSync } from 'node:fs';
import { dirname, join, relative } from 'node:path';
import { describe, expect, it } from 'vitest';
import { createRuntime, ShardwiseError } from '../../../src/index.js';
import {
  hasCheckpoint,
  loadCheckpoint,
  loadSafetensors,
  saveCheckpoint,
  saveNpy,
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
      'fsyncSync data.claim/shardwise-checkpoint.json',
      'fsyncSync data',
      'renameSync data.claim/shardwise-checkpoint.json',
      'fsyncSync ',
      'rmSync data.claim',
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

  it("survives a kill, and the next save removes the remains that fill the disk, but none of the user's files", async () => {
    const note = scratch.write('killed/shardwise-notes/plot.svg', 'mine');
    const folder = join(scratch.root, 'killed');
    save(folder, 1);
    const before = readdirSync(folder);
    const { status, stderr } = await runNode([...TSX, 'test/unit/checkpoint/killed-save.ts', folder]);
    expect(status, stderr).toBeNull();
    const [remains] = readdirSync(folder).filter((name) => !before.includes(name) && !name.endsWith('.claim'));
    expect(Math.floor(statSync(join(folder, remains, '0.safetensors')).size / 1000)).toBe(2);
    expect(stepIn(folder)).toBe(1);
    const isFull = () => existsSync(join(folder, remains));
    withDisk(
      ({ name, args, proceed }) =>
        /^(mkdir|rename)/.test(name) && args[0] !== folder && isFull() ? diskFull() : proceed(),
      () => save(folder, 3),
    );
    expect([stepIn(folder), readdirSync(folder).length, readFileSync(note, 'utf8')]).toEqual([3, 3, 'mine']);
  });
});

describe('saveSafetensors', () => {
  const writer = (path: string, options: object) => (value: number) =>
    saveSafetensors(sw, path, { a: sw.tensor(value), b: sw.tensor(value) }, options);
  const valuesIn = (path: string) => String(Object.values(loadSafetensors(sw, path).tensors).map((x) => x.item()));
  const SET = ['m-00001-of-00002.safetensors', 'm-00002-of-00002.safetensors', 'm.safetensors.index.json'];

  it('never leaves a file half new, nor a draft', () => {
    const path = join(scratch.root, 'single/m.safetensors');
    const found = new Set<string>();
    for (let at = 0, reached = true; reached; at++) {
      writer(path, {})(1);
      ({ reached } = attempt(FAILURES[0][1](at), () => writer(path, {})(2)));
      expect(readdirSync(dirname(path))).toEqual(['m.safetensors']);
      found.add(valuesIn(path));
    }
    expect([...found]).toEqual(['1,1', '2,2']);
  });

  it.each(FAILURES)('leaves the old or the new set if, at any step, %s', (name, failing) => {
    const path = join(scratch.root, `set-${name}`, SET[2]);
    const write = writer(path, { maxFileBytes: 1 });
    const found = new Set<string>();
    for (let at = 0, reached = true; reached; at++) {
      write(1);
      expect(readdirSync(dirname(path))).toEqual(SET);
      const outcome = attempt(failing(at), () => write(2));
      // A save that follows must not take away the files that the index names.
      attempt(failing(Math.floor(at / 4)), () => write(outcome.threw ? Number(valuesIn(path)[0]) : 2));
      found.add(`${outcome.threw ? 'threw' : 'returned'} with ${valuesIn(path)}`);
      reached = outcome.reached;
    }
    expect([...found].sort()).toEqual(['returned with 2,2', 'threw with 1,1', 'threw with 2,2']);
  });

  it("removes the files of a set of another size, and none of another set's", () => {
    const folder = join(scratch.root, 'resized');
    writer(join(folder, SET[2]), { maxFileBytes: 1 })(1);
    writer(join(folder, 'm-b.safetensors.index.json'), {})(1);
    const others = readdirSync(folder).filter((name) => name.startsWith('m-b'));
    writer(join(folder, SET[2]), {})(2);
    expect(readdirSync(folder)).toEqual(['m-00001-of-00001.safetensors', ...others, SET[2]]);
  });

  it('does without hard links', () => {
    const path = join(scratch.root, 'no-links', SET[2]);
    withDisk(
      ({ name, proceed }) => (name === 'linkSync' ? diskFull() : proceed()),
      () => writer(path, { maxFileBytes: 1 })(1),
    );
    expect([readdirSync(dirname(path)), valuesIn(path)]).toEqual([SET, '1,1']);
  });
});

it('a save keeps the modes of what it replaces', () => {
  const folder = join(scratch.root, 'modes');
  const saveAll = (maxFileBytes: number) => {
    const tensors = { a: filled(1), b: filled(2) };
    save(join(folder, 'run'), 1);
    saveNpy(sw, join(folder, 'x.npy'), tensors.a);
    saveSafetensors(sw, join(folder, 'x.safetensors'), tensors);
    saveSafetensors(sw, join(folder, 'm.safetensors.index.json'), tensors, { maxFileBytes });
  };
  const paths = () => readdirSync(folder, { recursive: true, encoding: 'utf8' }).map((name) => join(folder, name));
  saveAll(1);
  for (const [ofFile, ofFolder, maxFileBytes] of [
    [0o600, 0o700, 1],
    [0o666, 0o777, 1e9],
  ]) {
    const wanted = (path: string) => (statSync(path).isFile() ? ofFile : ofFolder);
    for (const path of paths()) chmodSync(path, wanted(path));
    saveAll(maxFileBytes);
    for (const path of paths()) expect(statSync(path).mode & 0o777, path).toBe(wanted(path));
  }
});
