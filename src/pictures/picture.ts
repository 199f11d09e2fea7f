/** Which ranks hold which box of a tensor, arranged as grids for drawing. */
import { nameRanks } from '../core/print.js';
import { range } from '../layout/shape.js';
import type { Dim, Spec } from '../layout/spec.js';

/** One shard of a dim, or a run of shards that is left out. */
export interface Band {
  /** Undefined for a run that is left out. */
  readonly shard: number | undefined;
  /** The global indices, as `start:end`. */
  readonly label: string;
  readonly length: number;
}

export interface Cell {
  readonly label: string;
  /** The first rank that holds it; undefined where it is left out or has no elements. */
  readonly rank: number | undefined;
}

/** The grid of two dims, at one shard of each other sharded dim. */
export interface Panel {
  readonly title: string;
  readonly cells: readonly (readonly Cell[])[];
}

export interface Picture {
  readonly heading: readonly string[];
  readonly rows: readonly Band[];
  readonly columns: readonly Band[];
  readonly panels: readonly Panel[];
  readonly footer: string | undefined;
}

const MOST_BANDS = 8;
const MOST_PANELS = 8;
const GAP = '...';

function bandsOf(dim: Dim | undefined): Band[] {
  if (!dim) return [{ shard: 0, label: '', length: 1 }];
  const { cuts } = dim;
  const count = cuts.length - 1;
  const band = (shard: number): Band => ({
    shard,
    label: `${cuts[shard]}:${cuts[shard + 1]}`,
    length: cuts[shard + 1] - cuts[shard],
  });
  if (count <= MOST_BANDS) return range(count).map(band);
  return [...range(MOST_BANDS - 2).map(band), { shard: undefined, label: GAP, length: 0 }, band(count - 1)];
}

/** Sharded dims are drawn before whole ones, and later dims before earlier ones. */
function drawnDims({ dims }: Spec): (number | undefined)[] {
  const sharded = (d: number): number => Number(dims[d].cuts.length > 2);
  const chosen = range(dims.length)
    .sort((a, b) => sharded(a) - sharded(b))
    .slice(-2)
    .sort((a, b) => a - b);
  return [chosen.at(-2), chosen.at(-1)];
}

export function pictureOf(spec: Spec): Picture {
  const { mesh, dims } = spec;
  const [down, across] = drawnDims(spec);
  const stacked = range(dims.length).filter((d) => d !== down && d !== across && dims[d].cuts.length > 2);
  const axesOf = (d: number | undefined): readonly string[] => (d === undefined ? [] : dims[d].axes);
  const [rows, columns] = [down, across].map((d) => bandsOf(d === undefined ? undefined : dims[d]));
  const panelAxes = stacked.flatMap(axesOf);

  const holders = new Map<string, number[]>();
  for (const rank of range(mesh.size)) {
    const key = [panelAxes, axesOf(down), axesOf(across)].map((axes) => mesh.indexOf(rank, axes)).join();
    if (!holders.has(key)) holders.set(key, []);
    holders.get(key)!.push(rank);
  }
  const cellAt = (panel: number, row: Band, column: Band): Cell => {
    const ranks = holders.get([panel, row.shard, column.shard].join());
    if (!ranks) return { label: GAP, rank: undefined };
    const label = mesh.isStandalone ? 'every process' : nameRanks(ranks);
    return spec.boxOf(ranks[0]).shape.includes(0)
      ? { label: `${label} (empty)`, rank: undefined }
      : { label, rank: ranks[0] };
  };
  const count = mesh.sizeOf(panelAxes);
  const panels = range(Math.min(count, MOST_PANELS)).map((panel) => {
    const { offset, shape } = spec.boxOf(holders.get([panel, 0, 0].join())![0]);
    return {
      title: stacked.map((d) => `dim ${d} at ${offset[d]}:${offset[d] + shape[d]}`).join(', '),
      cells: rows.map((row) => columns.map((column) => cellAt(panel, row, column))),
    };
  });
  return {
    heading: [
      String(spec),
      ...(dims.length > 2 ? [`dim ${down} runs down, and dim ${across} across`] : []),
      ...(spec.partial ? [`the ranks along ${spec.partial.axes.join(', ')} each hold a term of their box`] : []),
    ],
    rows,
    columns,
    panels,
    footer: count > MOST_PANELS ? `${GAP} and ${count - MOST_PANELS} more grids` : undefined,
  };
}
