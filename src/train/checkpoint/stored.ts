import { join } from 'node:path';
import type { LocalArray } from '../../device/array.js';
import { ShardwiseError, show } from '../../errors.js';
import { intersect, type Box } from '../../layout/box.js';
import { badFile, isFile, leaves, type Open } from './files.js';
import { parsedAs } from './formats.js';
import { boxAt, boxesMeeting, boxName, shapeOf } from './grid.js';
import { INDEX_NAME, readIndex, type Index, type StoredPart } from './index-file.js';
import { readBox } from './read-box.js';
import type { Described } from './safetensors-header.js';
import { ShardFile } from './shard-file.js';

/** A checkpoint that is open for reading. Only the files with a box that is needed are opened. */
export class StoredCheckpoint {
  /** Of the index. */
  readonly path: string;
  readonly index: Index;
  readonly #root: string;
  readonly #open: Open;
  readonly #files = new Map<number, ShardFile>();

  constructor(root: string, open: Open) {
    this.path = join(root, INDEX_NAME);
    if (isFile(root)) {
      parsedAs('checkpoint', open(root), () => {
        throw new ShardwiseError('BAD_FILE', `${root} is a file, and a checkpoint is a folder. Name the folder.`);
      });
    }
    this.index = readIndex(open(this.path));
    this.#root = root;
    this.#open = open;
  }

  part(name: string): StoredPart {
    const { parts } = this.index;
    if (Object.hasOwn(parts, name)) return parts[name];
    throw new ShardwiseError(
      'INVALID_ARGUMENT',
      `${this.path} has no part ${show(name)}. Use one of ${show(Object.keys(parts))}.`,
    );
  }

  describe(tensor: number): Described {
    const { dtype, cuts } = this.index.tensors[tensor];
    return { dtype, shape: shapeOf(cuts) };
  }

  /** Opens the files that hold a box of a tensor, so that a save can no longer take them away. */
  hold(tensor: number, wanted: Box): void {
    const { cuts, files } = this.index.tensors[tensor];
    for (const number of boxesMeeting(cuts, wanted)) this.#file(files[number]);
  }

  /** Fills `into` with a box of a tensor, from the stored boxes that it meets. */
  read(tensor: number, wanted: Box, into: LocalArray): void {
    const { dtype, cuts, files } = this.index.tensors[tensor];
    for (const number of boxesMeeting(cuts, wanted)) {
      const held = boxAt(cuts, number);
      const { offset, shape } = intersect(held, wanted);
      readBox(
        this.#file(files[number]).array(boxName(tensor, number), { dtype, shape: held.shape }),
        offset.map((start, d) => start - held.offset[d]),
        offset.reduce((view, start, d) => view.narrow(d, start - wanted.offset[d], shape[d]), into),
      );
    }
  }

  #file(number: number): ShardFile {
    if (!this.#files.has(number)) {
      const file = this.index.files[number];
      const path = join(this.#root, this.index.folder, file.name);
      if (leaves(this.#root, path)) throw badFile(path, "is linked to a place outside the checkpoint's folder");
      const input = this.#open(path);
      this.#files.set(
        number,
        parsedAs('safetensors', input, () => new ShardFile(input, file)),
      );
    }
    return this.#files.get(number)!;
  }
}
