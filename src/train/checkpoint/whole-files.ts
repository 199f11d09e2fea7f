/** Files that hold tensors whole. The leader writes them a slab at a time, so no process ever holds a whole large tensor. */
import { randomBytes } from 'node:crypto';
import { dirname, join } from 'node:path';
import { Tensor } from '../../core/tensor.js';
import type { LocalArray } from '../../device/array.js';
import type { DType } from '../../dtype.js';
import { ShardwiseError, show } from '../../errors.js';
import type { Box } from '../../layout/box.js';
import { checkReplaceable, makeFolder, OutputFile, quietly, remove, rename, syncFolder } from './files.js';
import { settled } from './parts.js';
import type { Processes } from './processes.js';
import { swapBytes } from './read-box.js';
import { bytesOf, type Described } from './safetensors-header.js';

const SLAB_BYTES = 2 ** 24;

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

/**
 * Writes files of one folder under other names, and renames them once all are complete. If there are several, the last
 * is their index: its old version goes first, so that it never lists a mixture of old and new files.
 */
export function writeWholeFiles(processes: Processes, files: readonly WholeFile[]): void {
  const folder = dirname(files[0].path);
  const drafts: OutputFile[] = [];
  try {
    for (const { path, header, tensors, bigEndian } of files) {
      processes.leader(() => {
        checkReplaceable(path);
        makeFolder(folder);
        drafts.push(new OutputFile(join(folder, `shardwise-${randomBytes(8).toString('hex')}.partial`)));
        drafts.at(-1)!.write(header);
      });
      for (const tensor of tensors) {
        for (const box of slabsOf(tensor.dtype, { offset: tensor.shape.map(() => 0), shape: tensor.shape })) {
          const slab = tensor.slab(box);
          processes.leader(() => {
            for (const bytes of slab!.chunks()) {
              if (bigEndian) swapBytes(bytes, tensor.dtype);
              drafts.at(-1)!.write(bytes);
            }
          });
          slab?.storage.release();
        }
      }
      processes.leader(() => drafts.at(-1)!.finish());
    }
    processes.leader(() => {
      if (files.length > 1) remove(files.at(-1)!.path);
      files.forEach(({ path }, i) => rename(drafts[i].path, path));
      syncFolder(folder);
    });
  } catch (error) {
    for (const draft of drafts) {
      draft.abandon();
      quietly(() => remove(draft.path));
    }
    throw error;
  }
}
