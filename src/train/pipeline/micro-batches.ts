/** Cuts a batch into runs of rows. They depend on the global batch alone, and so are the same on every mesh. */
import type { Tensor } from '../../core/tensor.js';
import { listed, ShardwiseError, show } from '../../errors.js';
import { cutsFromLengths, defaultCuts, lengthsOf, type Cuts } from '../../layout/cuts.js';
import type { Mesh } from '../../layout/mesh.js';
import { expectArgument } from '../modules/checks.js';
import { mapTensors, tensorsIn } from '../modules/nests.js';
import { layoutOn } from './placement.js';

/** How many there are, or the rows of each. */
export type MicroBatches = number | readonly number[];

export function checkMicroBatches(value: MicroBatches): void {
  const counts = [...listed('microBatches', value)];
  const valid = counts.length > 0 && counts.every((count) => Number.isSafeInteger(count) && count > 0);
  expectArgument('microBatches', value, valid, 'Pass a positive whole number, or a list with the rows of each');
}

/** Where the micro-batches start and end. A batch with too few rows has one for each row. */
export function cutsOf(batch: unknown, microBatches: MicroBatches): Cuts {
  const shapes = tensorsIn(batch).map(({ shape }) => shape);
  const rows = shapes[0]?.[0];
  if (!rows || shapes.some(([length]) => length !== rows)) {
    throw new ShardwiseError(
      'SHAPE',
      `the batch has tensors of shapes ${show(shapes)}. Pass tensors with the same number of rows, at least one.`,
    );
  }
  const cuts =
    typeof microBatches === 'number' ? defaultCuts(rows, Math.min(microBatches, rows)) : cutsFromLengths(microBatches);
  if (cuts.at(-1) === rows) return cuts;
  throw new ShardwiseError(
    'SHAPE',
    `microBatches is ${show(microBatches)}, but the batch has ${rows} rows. Make them add up.`,
  );
}

/** Each micro-batch's rows of every tensor. Those of a sharded tensor are spread evenly again, over `mesh` if given. */
export function split<Nest>(batch: Nest, cuts: Cuts, mesh: Mesh | undefined): Nest[] {
  return lengthsOf(cuts).map((length, i) =>
    mapTensors(batch, (tensor: Tensor) => {
      const rows = tensor.narrow(0, cuts[i], length);
      const own = rows.spec.mesh;
      return own.isStandalone ? rows : rows.redistribute(layoutOn(mesh ?? own, rows));
    }),
  );
}
