import type { Tensor } from '../../core/tensor.js';
import { checkOptions, ShardwiseError, show } from '../../errors.js';
import { contiguousStrides } from '../../layout/geometry.js';
import type { Layout } from '../../layout/layout.js';
import { range } from '../../layout/shape.js';
import type { Runtime } from '../../runtime/runtime.js';
import { checkFlags } from '../modules/checks.js';
import { checkPath, reading } from './files.js';
import { encodeNpyHeader, readNpyHeader } from './npy-header.js';
import { settled } from './parts.js';
import { Processes } from './processes.js';
import { readBox, readTensor, specOfStored } from './read-box.js';
import { checkTensor, wholeOf, writeWholeFiles } from './whole-files.js';

export interface SaveNpyOptions {
  /** Of the format. Every reader knows 1, the default, which holds any tensor. */
  readonly version?: 1 | 2 | 3 | undefined;
  readonly fortranOrder?: boolean | undefined;
  readonly bigEndian?: boolean | undefined;
}

/** Reads a NumPy `.npy` file. With a layout, a rank reads only its own box. Collective. */
export function loadNpy(
  sw: Runtime,
  path: string | URL,
  options: { readonly layout?: Layout | undefined } = {},
): Tensor {
  return Processes.run(sw, 'loadNpy', (processes) => {
    const tensor = processes.each(() =>
      reading((open) => {
        checkOptions(options, ['layout']);
        const source = open(checkPath(path, 'path'));
        const header = readNpyHeader(source);
        const spec = specOfStored(source.path, header, options.layout);
        const { shape, fortranOrder } = header;
        const strides = fortranOrder ? contiguousStrides(shape.toReversed()).toReversed() : contiguousStrides(shape);
        return readTensor(sw, spec, (box, into) => readBox({ ...header, source, strides }, box.offset, into));
      }),
    );
    processes.requireSame("the tensor's shape or layout", tensor.spec.key);
    return tensor;
  });
}

/** Writes a tensor of any layout as a NumPy `.npy` file. Collective. */
export function saveNpy(sw: Runtime, path: string | URL, tensor: Tensor, options: SaveNpyOptions = {}): void {
  Processes.run(sw, 'saveNpy', (processes) => {
    const { fortranOrder, ...file } = processes.each(() => {
      checkOptions(options, ['version', 'fortranOrder', 'bigEndian']);
      const { version = 1, fortranOrder = false, bigEndian = false } = options;
      checkFlags({ fortranOrder, bigEndian });
      if (![1, 2, 3].includes(version))
        throw new ShardwiseError('INVALID_ARGUMENT', `version is ${show(version)}. Use 1, 2 or 3.`);
      const { dtype, shape } = checkTensor(tensor, 'tensor');
      const header = encodeNpyHeader({ dtype, shape, fortranOrder, bigEndian }, version);
      return { path: checkPath(path, 'path'), header, fortranOrder, bigEndian };
    });
    processes.requireSame("the tensor's shape or layout, or the options", [tensor.spec.key, file.header]);
    const source = settled(processes.op, tensor);
    const ordered = fortranOrder ? source.permute(range(source.ndim).reverse()) : source;
    writeWholeFiles(processes, [{ ...file, tensors: [wholeOf(processes.op, ordered)] }]);
  });
}
