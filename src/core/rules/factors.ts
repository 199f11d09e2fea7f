/** The one layout rule behind the helpers: dims that share a factor must be cut alike. */
import type { DType } from '../../dtype.js';
import { ShardwiseError, show } from '../../errors.js';
import type { Layout, ReduceOp } from '../../layout/layout.js';
import { evenDim, lengthOf, sameDim, Spec, wholeDim, type Dim } from '../../layout/spec.js';
import type { Plan } from '../op.js';

/** Names what a dim runs over. */
export type Factor = string | number;

/** A factor, or a dim of the output's own that no input has. */
export type OutputDim = Factor | Dim;

export interface Factoring {
  /** Per input, a factor for each dim. A `null` factor is a dim that every rank needs whole. */
  readonly inputs: readonly (readonly (Factor | null)[])[];
  readonly outputs: readonly { readonly dims: readonly OutputDim[]; readonly dtype: DType }[];
  /** Factors that must not be sharded. */
  readonly whole?: readonly Factor[] | undefined;
  /**
   * What becomes of a sharded factor that an output lacks: the output is a pending sum, max or min over its axes, or
   * the op's expansion joins the ranks itself. Without this such a factor must be whole.
   */
  readonly reduce?: ReduceOp | 'expansion' | undefined;
  /** The factors for which a dim of length 1 may stand in, however long they are. */
  readonly broadcast?: readonly Factor[] | undefined;
  /** Offers only plans that leave this input where it is, if the factors allow: for a destination. */
  readonly keep?: number | undefined;
  /** The layout that the caller wants for the output; it is offered as one more plan. */
  readonly layout?: Layout | undefined;
}

/** How each sharded factor is cut. */
type Sharding = Map<Factor, Dim>;

/**
 * Offers a plan led by each input: its sharding, then whatever the others add on free factors and axes. Inputs that
 * already fit each other therefore give one plan. An axis on a dim that must be whole is offered both ways: dropped,
 * which gathers, and moved to each other factor, which is an all-to-all.
 */
export function planFactors(specs: readonly (Spec | null)[], factoring: Factoring): Plan[] {
  const { inputs, outputs, reduce, keep, layout } = factoring;
  const { mesh } = specs.find((spec) => spec !== null)!;
  const lengths = factorLengths(specs, factoring);
  const inOutputs = (factor: Factor): boolean => outputs.every(({ dims }) => dims.includes(factor));
  const shardable = (factor: Factor): boolean =>
    !factoring.whole?.includes(factor) &&
    (reduce !== undefined || inOutputs(factor)) &&
    inputs.every((factors) => factors.indexOf(factor) === factors.lastIndexOf(factor));
  const carries = (dim: Dim, factor: Factor | null): factor is Factor =>
    factor !== null && lengths.get(factor) === lengthOf(dim);

  const absorb = (sharding: Sharding, dims: readonly Dim[], factors: readonly (Factor | null)[]): Sharding => {
    dims.forEach((dim, d) => {
      const factor = factors[d];
      if (dim.axes.length === 0 || !carries(dim, factor) || sharding.has(factor) || !shardable(factor)) return;
      if (!dim.axes.some((axis) => uses(sharding, axis))) sharding.set(factor, dim);
    });
    return sharding;
  };
  const ledBy = (leader: number): Sharding[] => {
    const own = absorb(new Map(), specs[leader]!.dims, inputs[leader]);
    if (leader !== keep) specs.forEach((spec, i) => spec && absorb(own, spec.dims, inputs[i]));
    const homeless = specs[leader]!.dims.flatMap(({ axes }, d) => (specs[leader]!.shape[d] > 1 ? axes : [])).filter(
      (axis) => !uses(own, axis),
    );
    if (homeless.length === 0) return [own];
    const homes = inputs[leader].filter(
      (factor, d): factor is Factor =>
        carries(specs[leader]!.dims[d], factor) && shardable(factor) && lengths.get(factor)! > 1,
    );
    return [
      own,
      ...homes.map((factor) =>
        new Map(own).set(factor, evenDim(mesh, [...(own.get(factor)?.axes ?? []), ...homeless], lengths.get(factor)!)),
      ),
    ];
  };

  const leaders =
    keep !== undefined ? [keep] : [...specs.keys()].filter((i) => specs[i]?.dims.some(({ axes }) => axes.length > 0));
  const shardings = leaders.length > 0 ? leaders.flatMap(ledBy) : [new Map() as Sharding];
  const wanted = outputs[0].dims.map((dim) => (typeof dim === 'object' ? lengthOf(dim) : lengths.get(dim)!));
  if (layout?.mesh.key === mesh.key && keep === undefined && wanted.every((length) => length >= 0)) {
    const factors = outputs[0].dims.map((dim) => (typeof dim === 'object' ? null : dim));
    // First, so that on a tie each rank computes only its own part.
    shardings.unshift(absorb(new Map(), Spec.of(wanted, outputs[0].dtype, layout).dims, factors));
  }

  return shardings
    .filter((sharding, i) => shardings.findIndex((other) => sameSharding(sharding, other)) === i)
    .map((sharding) => ({
      inputs: specs.map((spec, i) => {
        const dims = spec?.dims.map(
          (dim, d) => (carries(dim, inputs[i][d]) && sharding.get(inputs[i][d])) || wholeDim(lengthOf(dim)),
        );
        return spec && (dims!.every((dim, d) => sameDim(dim, spec.dims[d])) ? spec : spec.with({ dims }));
      }),
      outputs: outputs.map(({ dims, dtype }) => ({
        mesh,
        dtype,
        dims: dims.map((dim) => (typeof dim === 'object' ? dim : (sharding.get(dim) ?? wholeDim(lengths.get(dim)!)))),
        partial:
          reduce && reduce !== 'expansion'
            ? { op: reduce, axes: [...sharding].flatMap(([factor, { axes }]) => (dims.includes(factor) ? [] : axes)) }
            : undefined,
      })),
    }));
}

function uses(sharding: Sharding, axis: string): boolean {
  for (const { axes } of sharding.values()) if (axes.includes(axis)) return true;
  return false;
}

function sameSharding(a: Sharding, b: Sharding): boolean {
  return (
    a === b || (a.size === b.size && [...a].every(([factor, dim]) => b.has(factor) && sameDim(dim, b.get(factor)!)))
  );
}

function factorLengths(
  specs: readonly (Spec | null)[],
  { inputs, outputs, broadcast: stretchy = [] }: Factoring,
): Map<Factor, number> {
  const lengths = new Map<Factor, number>();
  specs.forEach((spec, i) =>
    spec?.shape.forEach((length, d) => {
      const factor = inputs[i][d];
      if (factor === null) return;
      const [known, broadcast] = [lengths.get(factor), stretchy.includes(factor)];
      if (known === undefined || (broadcast && known === 1)) lengths.set(factor, length);
      else if (known !== length && !(broadcast && length === 1)) {
        throw new ShardwiseError(
          'SHAPE',
          `shapes ${specs.flatMap((each) => (each ? show(each.shape) : [])).join(' and ')} do not fit: dim ${d} of input ${i} ` +
            `has length ${length}, where ${known} is needed. Make them equal${broadcast ? ', or one of them 1' : ''}.`,
        );
      }
    }),
  );
  const unknown = outputs.flatMap(({ dims }) => dims).find((dim) => typeof dim !== 'object' && !lengths.has(dim));
  if (unknown === undefined) return lengths;
  throw new ShardwiseError(
    'PLUGIN_CONTRACT',
    `no input has the output's factor ${show(unknown)}. Give its length in sizes.`,
  );
}
