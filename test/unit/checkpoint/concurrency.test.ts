/** Two jobs in one place. The second runs in the middle of the first, before each of its calls to the disk in turn. */
import { readdirSync, rmSync, unlinkSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, it } from 'vitest';
import { createRuntime, type Runtime, type Tensor } from '../../../src/index.js';
import {
  exportCheckpoint,
  loadCheckpoint,
  loadSafetensors,
  saveCheckpoint,
  saveSafetensors,
} from '../../../src/train/index.js';
import { diskFull, withDisk, type DiskCall } from '../../disk.js';
import { scratchFolder } from '../../scratch.js';

const [first, second] = [createRuntime(), createRuntime()];
const { root } = scratchFolder();
const tensorsOf = (sw: Runtime, value: number) => ({ a: sw.tensor([value]), b: sw.tensor([value]) });

/** The one value that all the tensors must have. */
function versionOf(tensors: Record<string, Tensor>): number {
  const values = Object.values(tensors).map((tensor) => tensor.item() as number);
  expect(values).toEqual([values[0], values[0]]);
  return values[0];
}

const indexIn = (folder: string) => join(folder, 'm.safetensors.index.json');
const saveParts = (sw: Runtime, folder: string, value: number) => saveCheckpoint(sw, folder, tensorsOf(sw, value));
const KINDS = {
  'a checkpoint': {
    entries: 2,
    save: saveParts,
    load(sw: Runtime, folder: string) {
      const tensors = tensorsOf(sw, 0);
      loadCheckpoint(sw, folder, tensors);
      return versionOf(tensors);
    },
  },
  'a set of safetensors': {
    entries: 3,
    save: (sw: Runtime, folder: string, value: number) =>
      saveSafetensors(sw, indexIn(folder), tensorsOf(sw, value), { maxFileBytes: 1 }),
    load: (sw: Runtime, folder: string) => versionOf(loadSafetensors(sw, indexIn(folder)).tensors),
  },
};

/** Runs `trial` for each call to the disk. It is given a way to run a body that `intruder` interrupts at that call. */
function atEveryCall(trial: (interrupted: <Result>(body: () => Result, intruder: () => void) => Result) => void): void {
  for (let at = 0, reached = true; reached; at++) {
    reached = false;
    trial((body, intruder) => {
      let calls = 0;
      return withDisk(({ proceed }) => {
        if (calls++ === at) {
          reached = true;
          intruder();
        }
        return proceed();
      }, body);
    });
  }
}

function isRefused(save: () => void): boolean {
  try {
    save();
    return false;
  } catch (error) {
    expect(error).toMatchObject({ code: 'IO', message: expect.stringMatching(/another job began to save/) });
    return true;
  }
}

describe.each(Object.entries(KINDS))('%s', (name, { entries, save, load }) => {
  const folder = join(root, name);

  it('is whole, and from a save that returned, whenever a second job saves during the first', () => {
    const outcomes = new Set<string>();
    atEveryCall((interrupted) => {
      save(first, folder, 1);
      const refused = isRefused(() =>
        interrupted(
          () => save(first, folder, 2),
          () => save(second, folder, 3),
        ),
      );
      outcomes.add(`${refused ? 'refused' : 'returned'} with ${load(first, folder)}`);
      expect(readdirSync(folder)).toHaveLength(entries);
    });
    expect([...outcomes].sort()).toEqual(['refused with 3', 'returned with 2', 'returned with 3']);
  });

  it('is whole if that second job is then stopped just before or just after it takes effect', () => {
    for (const renames of [0, 1]) {
      const stopped = () => {
        let left = renames;
        const isIndex = (path: string) => /claim\/.*json$/.test(path);
        try {
          withDisk(
            ({ name, path, proceed }) => {
              if (name === 'renameSync' && isIndex(path) && left-- > 0) return ((left = -1), proceed());
              return left < 0 && name !== 'closeSync' ? diskFull() : proceed();
            },
            () => save(second, folder, 3),
          );
        } catch (error) {
          expect(error).toMatchObject({ code: 'IO' });
        }
      };
      const found = new Set<number>();
      atEveryCall((interrupted) => {
        save(first, folder, 1);
        isRefused(() => interrupted(() => save(first, folder, 2), stopped));
        found.add(load(first, folder));
      });
      expect([...found].sort()).toEqual(renames === 0 ? [1, 2] : [2, 3]);
    }
  });

  it('is read as the old or the new one at every step of a save', () => {
    const found = new Set<number>();
    atEveryCall((interrupted) => {
      save(first, folder, 1);
      interrupted(
        () => save(first, folder, 2),
        () => found.add(load(second, folder)),
      );
    });
    expect([...found]).toEqual([1, 2]);
  });

  it('is read as the old or the new one if it is saved at any step of the reading', () => {
    const found = new Set<number>();
    atEveryCall((interrupted) => {
      save(first, folder, 1);
      found.add(
        interrupted(
          () => load(first, folder),
          () => save(second, folder, 2),
        ),
      );
    });
    expect([...found]).toEqual([2, 1]);
  });

  it('is read again if its open files are lost to a save, as on NFS', () => {
    save(first, folder, 1);
    let isSaved = false;
    const version = withDisk(
      ({ name, args, proceed }) => {
        // Only a tensor's data has this length.
        if (isSaved || name !== 'readSync' || args[3] !== 4) return proceed();
        isSaved = true;
        save(second, folder, 2);
        throw Object.assign(new Error('ESTALE: stale file handle'), { code: 'ESTALE' });
      },
      () => load(first, folder),
    );
    expect(version).toBe(2);
  });

  it('is saved for the first time by one of two jobs', () => {
    atEveryCall((interrupted) => {
      rmSync(folder, { recursive: true, force: true });
      const refused = isRefused(() =>
        interrupted(
          () => save(first, folder, 2),
          () => save(second, folder, 3),
        ),
      );
      expect(refused ? [3] : [2, 3]).toContain(load(first, folder));
    });
  });
});

describe('a single file', () => {
  const folder = join(root, 'single');
  const save = (sw: Runtime, value: number, name = 'm.safetensors') =>
    saveSafetensors(sw, join(folder, name), tensorsOf(sw, value));
  const load = () => versionOf(loadSafetensors(first, join(folder, 'm.safetensors')).tensors);
  /** Nothing is tidied, as after a kill. */
  const stopped = (name?: string) =>
    expect(() =>
      withDisk(
        ({ name: call, proceed }) => (/^(rename|rm)Sync/.test(call) ? diskFull() : proceed()),
        () => save(second, 9, name),
      ),
    ).toThrow(/ENOSPC/);

  it('is whole, and neither job is refused, whenever a second saves during the first', () => {
    const found = new Set<number>();
    atEveryCall((interrupted) => {
      save(first, 1);
      interrupted(
        () => save(first, 2),
        () => save(second, 3),
      );
      found.add(load());
      expect(readdirSync(folder)).toEqual(['m.safetensors']);
    });
    expect([...found].sort()).toEqual([2, 3]);
  });

  it('is not taken for saved if its draft is removed by something else', () => {
    save(first, 1);
    const robbed = ({ name, path, proceed }: DiskCall) => (name === 'renameSync' && unlinkSync(path), proceed());
    expect(() => withDisk(robbed, () => save(first, 2))).toThrow(/ENOENT/);
  });

  it("removes the drafts of its killed saves, and not another file's", () => {
    stopped('other.safetensors');
    const others = readdirSync(folder).filter((name) => name.endsWith('.partial'));
    stopped();
    save(first, 4);
    expect([load(), readdirSync(folder)]).toEqual([4, ['m.safetensors', ...others]]);
  });
});

it('an export has the old or the new checkpoint if that is saved at any step of it', () => {
  const [folder, path] = [join(root, 'exported'), join(root, 'export.safetensors')];
  const found = new Set<number>();
  atEveryCall((interrupted) => {
    saveParts(first, folder, 1);
    interrupted(
      () => exportCheckpoint(first, folder, path),
      () => saveParts(second, folder, 2),
    );
    found.add(versionOf(loadSafetensors(first, path).tensors));
  });
  expect([...found]).toEqual([2, 1]);
});
