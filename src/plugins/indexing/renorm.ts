/** The `maxNorm` of `embedding`: limits the norm of the rows that are used, in place. */
import { local, shardedAxes, type LocalArray, type Program, type Rank, type Site } from '../../kit.js';
import { slicesAt, write } from './access.js';
import { truePositions } from './positions.js';

export interface Limit {
  readonly maxNorm: number;
  readonly normType: number;
}

/** Whether each of this rank's rows is among this rank's indices. */
function usedRows(indices: LocalArray, { device, inputs: [, table] }: Site): LocalArray {
  const used = local.full(device, [table.shape[0]], false, 'bool');
  const marks = local.scalar(device, true, 'bool').expand([indices.size]);
  write(slicesAt(used, 0, indices.to('int64'), table.offset[0]), marks, 'assign');
  return used;
}

function powersOf(table: LocalArray, rows: LocalArray, { normType }: Limit): LocalArray {
  const powers = local.empty(table.device, rows.shape, 'float64');
  table.device.launch('rowPowers', [powers, table, rows], [normType]);
  return powers;
}

function limitRows(table: LocalArray, rows: LocalArray, powers: LocalArray, { normType, maxNorm }: Limit): void {
  table.device.launch('limitRows', [powers, table, rows], [normType, maxNorm]);
}

/** For a rank that holds all the indices, and whole rows. */
export function renorm(site: Site, indices: LocalArray, table: LocalArray, limit: Limit): void {
  const rows = truePositions(usedRows(indices, site));
  limitRows(table, rows, powersOf(table, rows, limit), limit);
}

/** Replicas of the table stay equal, since each learns which rows any rank uses. Only flags and norms are sent. */
export function* renormTogether(rank: Rank, indices: LocalArray, table: LocalArray, limit: Limit): Program<void> {
  const [indexSpec, tableSpec] = rank.plan.inputs;
  const rows = truePositions(yield* rank.allReduce(usedRows(indices, rank), 'max', shardedAxes(indexSpec)));
  const op = Number.isFinite(limit.normType) ? 'sum' : limit.normType > 0 ? 'max' : 'min';
  limitRows(table, rows, yield* rank.allReduce(powersOf(table, rows, limit), op, tableSpec.dims[1].axes), limit);
}
