import * as z from 'zod';
import { arg, optionsOf, parseOptions } from '../../core/arguments.js';
import type { Tensor } from '../../core/tensor.js';
import { ShardwiseError } from '../../errors.js';
import { contiguousStrides } from '../../layout/geometry.js';
import type { Layout } from '../../layout/layout.js';
import { range, type Shape } from '../../layout/shape.js';
import type { Runtime } from '../../runtime/runtime.js';
import { checkPath, type Input } from './files.js';
import { parsedAs } from './formats.js';
import type { LoadSafetensorsOptions } from './load-safetensors.js';
import { CHOICE, readChosen, type Chosen, type Located } from './named-tensors.js';
import { encodeNpyHeader, readNpyHeader } from './npy-header.js';
import { readingOneVersion } from './one-version.js';
import { settled } from './parts.js';
import { Processes } from './processes.js';
import { specOfStored } from './read-box.js';
import { checkTensor, wholeOf, writeWholeFile } from './whole-files.js';
import { membersOf, openMember, type Member } from './zip.js';

const ENDING = '.npy';
const LOAD_OPTIONS = optionsOf({ layout: arg.passed<Layout>() });
const NPZ_OPTIONS = optionsOf(CHOICE);
const SAVE_OPTIONS = optionsOf({
  version: z.literal([1, 2, 3], { error: 'Use 1, 2 or 3' }).default(1),
  fortranOrder: arg.flag.default(false),
  bigEndian: arg.flag.default(false),
});

export interface SaveNpyOptions {
  /** Of the format. Every reader knows 1, the default, which holds any tensor. */
  readonly version?: 1 | 2 | 3 | undefined;
  readonly fortranOrder?: boolean | undefined;
  readonly bigEndian?: boolean | undefined;
}

function arrayIn(source: Input, layoutOf: (shape: Shape) => Layout | undefined): Located {
  const header = parsedAs('npy', source, () => readNpyHeader(source));
  const { shape, fortranOrder } = header;
  const spec = specOfStored(source.path, header, layoutOf(shape));
  const strides = fortranOrder ? contiguousStrides(shape.toReversed()).toReversed() : contiguousStrides(shape);
  return { spec, stored: { ...header, source, strides } };
}

/** Reads a NumPy `.npy` file. With a layout, a rank reads only its own box. Collective. */
export function loadNpy(
  sw: Runtime,
  path: string | URL,
  options: { readonly layout?: Layout | undefined } = {},
): Tensor {
  return Processes.run(sw, 'loadNpy', (processes) =>
    readingOneVersion(
      processes,
      (open) => ({ ...parseOptions(options, LOAD_OPTIONS), file: open(checkPath(path, 'path')) }),
      ({ layout, file }) =>
        readChosen(processes, [{ name: 'only', file, locate: () => arrayIn(file, () => layout) }]).only,
    ),
  );
}

/**
 * Reads the arrays of a NumPy `.npz` file, compressed or not, by their names. Collective.
 * @example const { images, labels } = loadNpz(sw, 'digits.npz');
 */
export function loadNpz(
  sw: Runtime,
  path: string | URL,
  options: Pick<LoadSafetensorsOptions, 'layout' | 'filter'> = {},
): Record<string, Tensor> {
  return Processes.run(sw, 'loadNpz', (processes) =>
    readingOneVersion(
      processes,
      (open) => {
        const { layout, filter } = parseOptions(options, NPZ_OPTIONS);
        const file = open(checkPath(path, 'path'));
        return parsedAs('npz', file, () => arraysIn(file))
          .filter(([name]) => !filter || filter(name))
          .map(([name, member]): Chosen => {
            const layoutOf = (shape: Shape): Layout | undefined => layout?.(name, [...shape]);
            return { name, file, locate: () => arrayIn(openMember(file, member, processes.own === 0), layoutOf) };
          });
      },
      (chosen) => readChosen(processes, chosen),
    ),
  );
}

function arraysIn(file: Input): [name: string, member: Member][] {
  const members = membersOf(file);
  const arrays = members.filter(({ name }) => name.endsWith(ENDING));
  if (arrays.length === 0 && members.length > 0)
    throw new ShardwiseError(
      'BAD_FILE',
      `${file.path} is a ZIP archive without ${ENDING} files. Write it with numpy.savez.`,
    );
  return arrays.map((member) => [member.name.slice(0, -ENDING.length), member]);
}

/** Writes a tensor of any layout as a NumPy `.npy` file. Collective. */
export function saveNpy(sw: Runtime, path: string | URL, tensor: Tensor, options: SaveNpyOptions = {}): void {
  Processes.run(sw, 'saveNpy', (processes) => {
    const { fortranOrder, ...file } = processes.each(() => {
      const { version, fortranOrder, bigEndian } = parseOptions(options, SAVE_OPTIONS);
      const { dtype, shape } = checkTensor(tensor, 'tensor');
      const header = encodeNpyHeader({ dtype, shape, fortranOrder, bigEndian }, version);
      return { path: checkPath(path, 'path'), header, fortranOrder, bigEndian };
    });
    processes.requireSame("the tensor's shape or layout, or the options", [tensor.spec.key, file.header]);
    processes.requireAlike([['the one to save', tensor]]);
    const source = settled(processes.op, tensor);
    const ordered = fortranOrder ? source.permute(range(source.ndim).reverse()) : source;
    writeWholeFile(processes, { ...file, tensors: [wholeOf(processes.op, ordered)] });
  });
}
