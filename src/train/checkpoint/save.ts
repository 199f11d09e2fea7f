/** A save writes into a new folder, and takes effect at one instant: when its index is renamed over the old one. */
import { basename, join } from 'node:path';
import type { Tensor } from '../../core/tensor.js';
import type { Runtime } from '../../runtime/runtime.js';
import { contentsOf, ownBoxes } from './contents.js';
import {
  checkPath,
  exists,
  makeFolder,
  namesIn,
  quietly,
  reading,
  remove,
  rename,
  syncFolder,
  writeNewFile,
} from './files.js';
import { boxCount, boxName, gridOf } from './grid.js';
import { DATA_FOLDER, encodeIndex, INDEX_NAME, newDataFolder, readIndex, type Index } from './index-file.js';
import { partsOf, settled, type CheckpointParts } from './parts.js';
import { Processes } from './processes.js';
import { ShardFile, writeShardFile } from './shard-file.js';

/**
 * Saves named parts in a folder that every process sees, in place of the checkpoint there. If it fails or is killed,
 * that one still opens. Collective.
 * @example saveCheckpoint(sw, 'run', { model, optimizer, sampler, generator: sw.defaultGenerator, step: 12 })
 */
export function saveCheckpoint(sw: Runtime, folder: string | URL, parts: CheckpointParts): void {
  Processes.run(sw, 'saveCheckpoint', (processes) => {
    const root = processes.each(() => checkPath(folder, 'folder'));
    const contents = processes.each(() => contentsOf(partsOf(parts)));
    const specs = contents.tensors.map(({ spec }) => spec.key);
    processes.requireSame("the parts' names, values or layouts", [contents.parts, specs]);
    const tensors = contents.tensors.map((tensor) => settled(processes.op, tensor));

    const [name] = processes.gather(newDataFolder());
    const data = join(root, name);
    try {
      processes.leader(() => {
        quietly(() => removeUnfinished(root));
        makeFolder(data);
      });
      const written = writeBoxes(processes, data, tensors);
      processes.leader(() => commit(root, { folder: name, ...written, parts: contents.parts }));
    } catch (error) {
      // A network file system may report a failure of a rename that it did, so ask the index.
      processes.leader(() => quietly(() => removeUnfinished(root)));
      throw error;
    }
    processes.leader(() => {
      syncFolder(root);
      quietly(() => removeAllBut(root, name));
    });
  });
}

function writeBoxes(processes: Processes, data: string, tensors: readonly Tensor[]): Pick<Index, 'files' | 'tensors'> {
  const report = processes.each(() => {
    const own = ownBoxes(processes.sw.lockstep, tensors);
    if (own.length === 0) return null;
    const name = `${processes.own}.safetensors`;
    const arrays = new Map(own.map(({ tensor, box, array }) => [boxName(tensor, box), array]));
    const seal = writeShardFile(join(data, name), arrays, { file: `${basename(data)}/${name}` });
    return { file: { name, ...seal }, boxes: own.map(({ tensor, box }) => [tensor, box]) };
  });
  const reports = processes.gather(report).filter((each) => each !== null);
  const stored = tensors.map(({ spec }) => {
    const cuts = gridOf(spec);
    return { dtype: spec.dtype, cuts, files: new Array<number>(boxCount(cuts)) };
  });
  reports.forEach(({ boxes }, file) => {
    for (const [tensor, box] of boxes) stored[tensor].files[box] = file;
  });
  return { files: reports.map(({ file }) => file), tensors: stored };
}

function commit(root: string, index: Index): void {
  const data = join(root, index.folder);
  const draft = join(data, INDEX_NAME);
  writeNewFile(draft, [encodeIndex(draft, index)]);
  // The old checkpoint is given up only for one whose index and files the leader can open.
  for (const file of reading((open) => readIndex(open(draft))).files)
    reading((open) => new ShardFile(open(join(data, file.name)), file));
  syncFolder(data);
  rename(draft, join(root, INDEX_NAME));
}

/** Frees the space of saves that failed or were killed. It throws, and removes nothing, if the index cannot be read. */
function removeUnfinished(root: string): void {
  const path = join(root, INDEX_NAME);
  const current = exists(path) ? reading((open) => readIndex(open(path))).folder : undefined;
  // Until the index is on the disk, a power cut could bring back the one before it.
  syncFolder(root);
  removeAllBut(root, current);
}

function removeAllBut(root: string, kept: string | undefined): void {
  for (const name of namesIn(root)) if (DATA_FOLDER.test(name) && name !== kept) remove(join(root, name));
}
