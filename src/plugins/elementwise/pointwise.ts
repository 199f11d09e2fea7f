/** The one maker of ops that apply a native function to corresponding elements. */
import {
  defineOp,
  dtypeCode,
  elementwiseRule,
  isInteger,
  isShortFloat,
  itemSize,
  type AttrSchemas,
  type DistributedOp,
  type DType,
  type Each,
  type InputNames,
  type KernelName,
  type LocalArray,
  type ParsedAttrs,
  type PointwiseKernel,
  type Spec,
} from '../../kit.js';
import type { Guard } from './guards.js';

type Op<Names extends InputNames, Schemas extends AttrSchemas> = DistributedOp<ParsedAttrs<Schemas>, Names>;
type NoAttrs = Record<never, never>;

/** An elementwise op. Its kernel is one of those that `native/kernels/support/pointwise.h` describes. */
export interface Pointwise<Names extends InputNames, Schemas extends AttrSchemas = NoAttrs> extends Pick<
  Op<Names, Schemas>,
  'name' | 'summary' | 'signatures' | 'method' | 'hidden' | 'linear' | 'roundsNothing' | 'vjp' | 'saves' | 'samples'
> {
  readonly inputs: Names;
  readonly attrs?: Schemas;
  /** The dtype to compute in. It throws for inputs that the op does not take. */
  dtype(inputs: Each<Spec, Names>, attrs: ParsedAttrs<Schemas>): DType;
  /** The result is bool, whatever it is computed in. */
  readonly tests?: boolean;
  /** The kernel's name, if not the op's, and its scalars after the dtype. It gets the inputs that are present. */
  native?(
    attrs: ParsedAttrs<Schemas>,
    dtype: DType,
    inputs: Each<Spec, Names>,
  ): readonly [PointwiseKernel | 'copy', ...number[]];
  /** What the values of some inputs must obey, by their names. */
  readonly guards?: Readonly<Record<string, Guard>>;
}

/** What follows from a plan alone, worked out once so that a call only runs the kernel. */
interface Recipe {
  readonly dtype: DType;
  readonly kernel: KernelName;
  readonly scalars: readonly number[];
  /** Per input, whether it is cast before the kernel widens it. */
  readonly casts: readonly boolean[];
  readonly guarded: readonly { readonly input: number; readonly name: string; readonly guard: Guard }[];
}

function recipeFor<Names extends InputNames, Schemas extends AttrSchemas>(
  definition: Pointwise<Names, Schemas>,
  inputs: Each<Spec, Names>,
  attrs: ParsedAttrs<Schemas>,
): Recipe {
  const specs = inputs as readonly (Spec | null)[];
  const dtype = definition.dtype(inputs, attrs);
  const [kernel, ...scalars] = definition.native?.(attrs, dtype, inputs) ?? [definition.name as PointwiseKernel];
  // 16-bit floats are computed in float32. A lone number keeps that precision, unless it is compared.
  const rounds = (spec: Spec): boolean =>
    definition.tests ? spec.dtype !== dtype : spec.ndim > 0 && isInteger(spec.dtype) && itemSize(spec.dtype) > 1;
  return {
    dtype,
    kernel,
    scalars: kernel === 'copy' ? [] : [dtypeCode(specs.some((spec) => spec?.wide) ? 'float64' : dtype), ...scalars],
    casts: specs.map((spec) => spec !== null && isShortFloat(dtype) && rounds(spec)),
    guarded: specs.flatMap((spec, input) => {
      const name = definition.inputs[input].replace('?', '');
      const guard = definition.guards?.[name];
      return spec && guard?.applies(spec, dtype, specs) ? { input, name, guard } : [];
    }),
  };
}

function make<Names extends InputNames, Schemas extends AttrSchemas>(
  definition: Pointwise<Names, Schemas>,
  inPlace: boolean,
): Op<Names, Schemas> {
  const { dtype: dtypeOf, tests, native: _native, guards, ...declared } = definition;
  const recipes = new WeakMap<object, Recipe>();
  const recipe = (specs: readonly (Spec | null)[], attrs: ParsedAttrs<Schemas>): Recipe => {
    let known = recipes.get(specs);
    if (!known) recipes.set(specs, (known = recipeFor(definition, specs as Each<Spec, Names>, attrs)));
    return known;
  };
  const checking: Pick<Op<Names, Schemas>, 'checks' | 'check'> = {
    checks: (specs, attrs) => recipe(specs, attrs).guarded.map(({ input }) => input),
    check(inputs, attrs, site) {
      const { guarded, dtype } = recipe(site.plan.inputs, attrs);
      for (const { input, name, guard } of guarded) {
        const fault = guard.fault(name, inputs[input]!, dtype, site, input);
        if (fault) return fault;
      }
      return undefined;
    },
  };

  return defineOp<Names, Schemas>({
    ...declared,
    ...(inPlace && { name: `${definition.name}_`, summary: `\`${definition.name}\` in place.`, inPlace }),
    ...(guards && checking),
    strided: true,
    takesWideTerms: true,

    infer_layout(inputs, attrs) {
      const dtype = dtypeOf(inputs, attrs);
      return elementwiseRule(inputs, { dtype: tests ? 'bool' : dtype, layout: attrs.layout, inPlace });
    },

    kernel(inputs, attrs, site) {
      const { dtype, kernel, scalars, casts } = recipe(site.plan.inputs, attrs);
      const arrays = new Array<LocalArray>(1 + inputs.length);
      arrays[0] = inPlace ? inputs[0]! : site.empty();
      let count = 1;
      for (let i = 0; i < inputs.length; i++) {
        const input = inputs[i];
        if (input) arrays[count++] = casts[i] ? input.to(dtype) : input;
      }
      if (count < arrays.length) arrays.length = count;
      site.device.launchChosen(kernel, arrays, scalars);
      return arrays[0];
    },
  });
}

/** Defines an elementwise op. */
export function pointwise<const Names extends InputNames, Schemas extends AttrSchemas = NoAttrs>(
  definition: Pointwise<Names, Schemas>,
): Op<Names, Schemas> {
  return make(definition, false);
}

/** Defines an elementwise op, and its form that writes into the first input. */
export function withInPlace<const Names extends InputNames, Schemas extends AttrSchemas = NoAttrs>(
  definition: Pointwise<Names, Schemas>,
): [Op<Names, Schemas>, Op<Names, Schemas>] {
  return [make(definition, false), make(definition, true)];
}
