/** Layout rules for the usual kinds of op. Each returns what `infer_layout` returns. */
import { category, type DType } from '../../dtype.js';
import { ShardwiseError, show } from '../../errors.js';
import type { Layout, ReduceOp } from '../../layout/layout.js';
import { broadcastShapes, range, sameItems, wrapDims, type Shape } from '../../layout/shape.js';
import { sameDim, Spec, wholeDim } from '../../layout/spec.js';
import type { Plan } from '../op.js';
import { planFactors, type Factor, type OutputDim } from './factors.js';
import { resultDType } from './promotion.js';

export interface RuleOptions {
  /** The output's dtype; by default the promotion of the inputs'. */
  readonly dtype?: DType | undefined;
  /** `attrs.layout`, so that a plan is offered which computes straight into it. */
  readonly layout?: Layout | undefined;
}

/** For an op that makes a tensor from no other: each rank makes its own block of the caller's layout. */
export function factoryRule(
  inputs: readonly (Spec | null)[],
  shape: Shape,
  dtype: DType,
  layout: Layout | undefined,
): Plan[] {
  const given = inputs.find((spec) => spec !== null);
  const onMesh = !given || given.mesh.key === layout?.mesh.key ? layout : given.mesh.layout();
  return [
    { inputs: inputs.map((spec) => spec && spec.unsharded()), outputs: [Spec.of(shape, dtype, onMesh).resolved()] },
  ];
}

/** For an op on corresponding elements, with broadcasting. With `inPlace` the result must fit the first input. */
export function elementwiseRule(
  inputs: readonly (Spec | null)[],
  options: RuleOptions & { readonly inPlace?: boolean | undefined } = {},
): Plan[] {
  const shape = broadcastShapes(...inputs.map((spec) => spec?.shape ?? []));
  const dtype = options.dtype ?? resultDType(inputs);
  const target = options.inPlace ? inputs[0]! : undefined;
  if (target && !sameItems(target.shape, shape)) {
    throw new ShardwiseError(
      'SHAPE',
      `the result has shape ${show(shape)}, which does not fit the destination's ${show(target.shape)}. Use the op that is not in place.`,
    );
  }
  if (target && category(dtype) > category(target.dtype)) {
    throw new ShardwiseError(
      'DTYPE',
      `the result is ${dtype}, which the destination's ${target.dtype} cannot hold. Use the op that is not in place.`,
    );
  }
  // Operands that are cut alike have one plan, and planning from factors is most of the cost of a first call.
  const lead = inputs.find((spec) => spec?.ndim === shape.length)!;
  const alike = (spec: Spec | null): boolean =>
    !spec?.ndim || (spec.ndim === lead.ndim && spec.dims.every((dim, d) => sameDim(dim, lead.dims[d])));
  if (!options.layout && inputs.every(alike)) {
    const result = target?.dtype ?? dtype;
    return [{ inputs, outputs: [lead.dtype === result ? lead : lead.with({ dtype: result })] }];
  }
  const factors = range(shape.length);
  return planFactors(inputs, {
    inputs: inputs.map((spec) => factors.slice(shape.length - (spec?.ndim ?? 0))),
    outputs: [{ dims: factors, dtype: target?.dtype ?? dtype }],
    broadcast: factors,
    keep: target && 0,
    layout: options.layout,
  });
}

export interface ReductionOptions extends RuleOptions {
  /** The dims to reduce; all by default. */
  readonly dim?: number | readonly number[] | null | undefined;
  readonly keepdim?: boolean | undefined;
  /** How the ranks' results are joined: left pending, or by the op's own expansion. Without it the dims are made whole. */
  readonly reduce?: ReduceOp | 'expansion' | undefined;
}

/** For an op that reduces some dims of one input. */
export function reductionRule(
  input: Spec,
  { dim, keepdim, reduce, dtype = input.dtype, layout }: ReductionOptions = {},
): Plan[] {
  const reduced = wrapDims(dim, input.ndim);
  const dims = range(input.ndim).flatMap<OutputDim>((d) => (!reduced.includes(d) ? d : keepdim ? wholeDim(1) : []));
  return planFactors([input], { inputs: [range(input.ndim)], outputs: [{ dims, dtype }], reduce, layout });
}

export interface FactorOptions extends RuleOptions {
  /** How ranks join a sharded factor that the output lacks: left pending, or by the op's expansion. Without it the factor is made whole. */
  readonly reduce?: ReduceOp | 'expansion' | undefined;
  /** Factors that every rank needs whole. */
  readonly whole?: readonly string[] | undefined;
  /** The lengths of factors that only the output has. */
  readonly sizes?: Readonly<Record<string, number>> | undefined;
}

/** The factors of each input, and of each output; undefined if the notation is not well formed. */
export function termsOf(notation: string): string[][][] | undefined {
  const sides = notation.split('->').map((side) => side.split(',').map((term) => term.split(/\s+/).filter(Boolean)));
  return sides.length === 2 && sides.flat().every((term) => term.lastIndexOf('...') <= 0) ? sides : undefined;
}

/**
 * For an op whose dims can be named. Dims of one name are cut alike, and `...` stands for leading dims that broadcast.
 * @example factorRule('... m k, k n -> ... m n', inputs, { reduce: 'sum' })
 */
export function factorRule(notation: string, inputs: readonly (Spec | null)[], options: FactorOptions = {}): Plan[] {
  const sides = termsOf(notation);
  if (sides?.[0].length !== inputs.length) {
    throw new ShardwiseError(
      'PLUGIN_CONTRACT',
      `the notation ${show(notation)} does not describe ${inputs.length} input(s). Write one term for each, as in 'm k, k n -> m n', with any ... first.`,
    );
  }
  const leading = inputs.map((spec, i) => {
    const open = sides[0][i][0] === '...';
    const extra = spec ? spec.ndim - (sides[0][i].length - Number(open)) : 0;
    if (extra === 0 || (open && extra > 0)) return spec?.shape.slice(0, extra) ?? [];
    throw new ShardwiseError(
      'SHAPE',
      `input ${i} has shape ${show(spec!.shape)}. Give it the dims (${sides[0][i].join(' ')}).`,
    );
  });
  const batch = range(broadcastShapes(...leading).length);
  const spelled = (term: string[], count: number): Factor[] =>
    term.flatMap<Factor>((name) => (name === '...' ? batch.slice(batch.length - count) : name));
  const { dtype = resultDType(inputs), sizes = {} } = options;
  const factors = sides[0].map((term, i) => spelled(term, leading[i].length));
  return planFactors(inputs, {
    ...options,
    inputs: factors,
    outputs: sides[1].map((term) => ({
      dtype,
      dims: spelled(term, batch.length).map((factor) =>
        Object.hasOwn(sizes, factor) ? wholeDim(sizes[factor]) : factor,
      ),
    })),
    broadcast: batch,
  });
}
