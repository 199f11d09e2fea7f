/** Products over a sharded dim in exact mode: each rank continues the chains of the rank before it. */
import type { Program } from '../../collectives/member.js';
import { relay } from '../../collectives/relay.js';
import type { Plan } from '../../core/op.js';
import type { Rank } from '../../core/rank.js';
import type { LocalArray } from '../../device/array.js';
import { isFloat, widened } from '../../dtype.js';
import { range } from '../../layout/shape.js';
import { evenDim, type Spec } from '../../layout/spec.js';
import { empty } from '../../local/create.js';

/** The dim that a product sums over. */
export interface Summed {
  readonly axes: readonly string[];
  readonly length: number;
}

/** These dims of an input as one that is summed over, or undefined if each rank has all the terms or none can round. */
export function summedAcross(spec: Spec, dims: readonly number[]): Summed | undefined {
  const axes = dims.flatMap((d) => spec.dims[d].axes);
  if (!isFloat(spec.dtype) || spec.mesh.sizeOf(axes) === 1) return undefined;
  return { axes, length: dims.reduce((length, d) => length * spec.shape[d], 1) };
}

/** About how many multiply-adds a rank does. */
export function workOf({ outputs: [out] }: Pick<Plan<Spec>, 'outputs'>, { axes, length }: Summed): number {
  return (out.largestShard * length) / out.mesh.sizeOf(axes);
}

/**
 * A spec in which each rank holds one run of the row-major order of the first `count` dims: all their axes are on the
 * first of them that is longer than 1.
 */
export function inRuns(spec: Spec, count: number): Spec {
  const leading = range(count);
  const first = leading.find((d) => spec.shape[d] > 1) ?? 0;
  return leading.reduce((so, d) => {
    if (d === first || so.dims[d].axes.length === 0) return so;
    const dim = evenDim(so.mesh, [...so.dims[first].axes, ...so.dims[d].axes], so.shape[first]);
    return so.with({ dims: so.unsharded([d]).dims.with(first, dim) });
  }, spec);
}

/** As `gemm`, where this rank holds one run of the summed dim. */
export function* relayedGemm(
  rank: Rank,
  summed: Summed,
  [left, right, start]: readonly [LocalArray, LocalArray, (LocalArray | null)?],
): Program<LocalArray> {
  const { shape, dtype } = rank.outputs[0];
  const depth = left.shape[left.ndim - 1];
  const [m, n] = [left.ndim > 1 ? left.shape[left.ndim - 2] : 1, right.ndim > 1 ? right.shape[right.ndim - 1] : 1];
  const batch = shape.slice(0, shape.length - Number(left.ndim > 1) - Number(right.ndim > 1));
  const rows = left.expand([...batch, m, depth]);
  const columns = (right.ndim > 1 ? right : right.reshape([depth, 1])).expand([...batch, depth, n]);
  const totals = empty(rank.device, [...batch, m, n], widened(dtype));
  const initial = start?.expand(shape).reshape(totals.shape);
  yield* relay(rank, totals, {
    axes: summed.axes,
    work: workOf(rank.plan, summed),
    advance({ total, dim, start, length, first }) {
      const cut = (array: LocalArray): LocalArray => array.narrow(dim, start, length);
      const factors = [
        dim === batch.length + 1 ? rows : cut(rows),
        dim === batch.length ? columns : cut(columns),
      ] as const;
      const from = first ? initial && cut(initial) : total;
      rank.device.launch('gemm', from ? [total, ...factors, from] : [total, ...factors]);
    },
  });
  return totals.reshape(shape).to(dtype);
}
