/** What the readers of files with several named tensors share. */
import { arg } from '../../core/arguments.js';
import type { Tensor } from '../../core/tensor.js';
import type { Layout } from '../../layout/layout.js';
import type { Processes } from './processes.js';

/** The options that say which tensors to read, and how. */
export const CHOICE = {
  layout: arg
    .function<(name: string, shape: number[]) => Layout | undefined>(
      "Pass a function from a tensor's name and shape to its layout",
    )
    .optional(),
  filter: arg.function<(name: string) => boolean>("Pass a function from a tensor's name to true or false").optional(),
};

export type Chosen = readonly [name: string, read: () => Tensor];

/** Collective. */
export function readChosen(processes: Processes, chosen: readonly Chosen[]): Record<string, Tensor> {
  const tensors = processes.each(() => chosen.map(([name, read]) => [name, read()] as const));
  const specs = tensors.map(([name, { spec }]) => [name, spec.key]);
  processes.requireSame("the tensors' names, shapes or layouts", specs);
  return Object.fromEntries(tensors);
}
