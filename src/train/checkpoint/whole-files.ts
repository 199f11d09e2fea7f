/** Files that hold tensors whole. The leader writes them a slab at a time, so no process ever holds a whole large tensor. */
import { randomBytes } from 'node:crypto';
import { dirname, join } from 'node:path';
import { Tensor } from '../../core/tensor.js';
import type { LocalArray } from '../../device/array.js';
import { itemSize, type DType } from '../../dtype.js';
import { ShardwiseError, show } from '../../errors.js';
import type { Box } from '../../layout/box.js';
import {
  checkReplaceable,
  exists,
  flush,
  makeFolder,
  modeOf,
  namesIn,
  OutputFile,
  prefixFor,
  quietly,
  remove,
  rename,
  versionOf,
} from './files.js';
import { settled } from './parts.js';
import type { Processes } from './processes.js';
import { swapBytes } from './read-box.js';
import { bytesOf, type Described } from './safetensors-header.js';

const SLAB_BYTES = 2 ** 24;
const DRAFT_ENDING = '.partial';

export interface WholeTensor extends Described {
  /** A new contiguous array with a box of the tensor, on the leader at least. Collective. */
  slab(box: Box): LocalArray | undefined;
}

export interface WholeFile {
  readonly path: string;
  readonly header: Uint8Array;
  readonly tensors: readonly WholeTensor[];
  readonly bigEndian?: boolean;
}

export function checkTensor(tensor: unknown, name: string): Tensor {
  if (tensor instanceof Tensor) return tensor.ready();
  throw new ShardwiseError('INVALID_ARGUMENT', `${name} is ${show(tensor)}. Pass a tensor.`);
}

export function wholeOf(op: string, tensor: Tensor): WholeTensor {
  let source: Tensor | undefined;
  return {
    dtype: tensor.dtype,
    shape: tensor.shape,
    slab({ offset, shape }: Box): LocalArray {
      source ??= settled(op, tensor);
      return offset.reduce((view, start, d) => view.narrow(d, start, shape[d]), source).full().locals[0];
    },
  };
}

/** Boxes that follow each other in row-major order. */
function* slabsOf(dtype: DType, { offset, shape }: Box): Generator<Box> {
  const bytes = bytesOf({ dtype, shape });
  if (bytes === 0) return;
  if (bytes <= SLAB_BYTES) return yield { offset, shape };
  const d = shape.findIndex((length) => length > 1);
  const half = Math.floor(shape[d] / 2);
  yield* slabsOf(dtype, { offset, shape: shape.with(d, half) });
  yield* slabsOf(dtype, { offset: offset.with(d, offset[d] + half), shape: shape.with(d, shape[d] - half) });
}

/** Writes what belongs in `file` to the new file `draft`, and flushes it. Collective. */
export function writeDraft(processes: Processes, draft: string, mode: number | undefined, file: WholeFile): void {
  let output: OutputFile | undefined;
  try {
    processes.leader(() => {
      checkReplaceable(file.path);
      output = new OutputFile(draft, mode);
      output.write(file.header);
    });
    for (const tensor of file.tensors) {
      for (const box of slabsOf(tensor.dtype, { offset: tensor.shape.map(() => 0), shape: tensor.shape })) {
        const slab = tensor.slab(box);
        processes.leader(() => {
          for (const bytes of slab!.chunks()) {
            if (file.bigEndian) swapBytes(bytes, itemSize(tensor.dtype));
            output!.write(bytes);
          }
        });
        slab?.storage.release();
      }
    }
    processes.leader(() => output!.finish());
  } finally {
    output?.abandon();
  }
}

/**
 * Puts a draft in its place, and removes the drafts that were there before it, of saves that were killed or are slower.
 * A slower one finds its draft gone and the file replaced since it began, and so counts as done and then overwritten.
 */
function publish(draft: string, path: string, versionBefore: string | undefined): void {
  const [folder, prefix] = [dirname(path), prefixFor(path)];
  let drafts: string[] = [];
  quietly(() => (drafts = namesIn(folder).filter((name) => name.startsWith(prefix) && name.endsWith(DRAFT_ENDING))));
  try {
    rename(draft, path);
  } catch (error) {
    if (exists(draft) || [versionBefore, undefined].includes(versionOf(path))) throw error;
    drafts = [];
  }
  flush(folder);
  for (const name of drafts) quietly(() => remove(join(folder, name)));
}

/** Writes a file under another name, and renames it once it is complete. Collective. */
export function writeWholeFile(processes: Processes, file: WholeFile): void {
  const { path } = file;
  const draft = join(dirname(path), prefixFor(path) + randomBytes(8).toString('hex') + DRAFT_ENDING);
  try {
    const old = processes.leader(() => (makeFolder(dirname(path)), { mode: modeOf(path), version: versionOf(path) }));
    writeDraft(processes, draft, old?.mode, file);
    processes.leader(() => publish(draft, path, old!.version));
  } catch (error) {
    quietly(() => remove(draft));
    throw error;
  }
}
