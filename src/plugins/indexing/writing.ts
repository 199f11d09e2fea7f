import type { DistributedOp, Each, Expansion, Fault, InputNames, LocalArray, Site, Spec } from '../../kit.js';
import { inRange } from '../elementwise/guards.js';
import { Access, workingDType, write, type WriteMode } from './access.js';
import type { Addressing } from './addressing.js';
import { routedWrite } from './routing.js';
import { isRouted, writePlans } from './sharding.js';

/** What tells one op that writes at indices from another. Its target is its first input. */
export interface Writer<Attrs, Names extends InputNames> {
  addressing(inputs: Each<Spec, Names>, attrs: Attrs): Addressing;
  mode(attrs: Attrs): WriteMode;
  /** The input that holds the values. */
  readonly source: { readonly input: number; readonly name: string };
  /** Changes the values before they are written. */
  scale?(values: LocalArray, arrays: Each<LocalArray, Names>, site: Site): LocalArray;
}

type Hooks<Attrs, Names extends InputNames> = Required<
  Pick<
    DistributedOp<Attrs, Names>,
    'inPlace' | 'disjoint' | 'strided' | 'infer_layout' | 'check' | 'checks' | 'get_expand_impl' | 'kernel'
  >
>;

/** The hooks of an op that writes at indices: into its first input if `inPlace`, and otherwise into a copy. */
export function writing<Attrs, Names extends InputNames>(
  writer: Writer<Attrs, Names>,
  { inPlace }: { inPlace: boolean },
): Hooks<Attrs, Names> {
  const accessAt = Access.cached(writer.addressing);
  const { input: source, name } = writer.source;
  const valuesOf = (access: Access, arrays: Each<LocalArray, Names>, site: Site): LocalArray => {
    const values = arrays[source]!.to(arrays[0]!.dtype);
    return access.spread(source, writer.scale?.(values, arrays, site) ?? values);
  };

  return {
    inPlace,
    disjoint: true,
    strided: true,
    infer_layout: (inputs, attrs) => writePlans(inputs, writer.addressing(inputs, attrs), { source, inPlace }),
    checks: (inputs, attrs) => writer.addressing(inputs, attrs).indices.map(({ input }) => input),

    check(arrays, attrs, site): Fault | undefined {
      const specs = site.plan.inputs;
      const { dtype } = specs[0];
      const overflow =
        inRange.applies(specs[source], dtype, specs) && inRange.fault(name, arrays[source]!, dtype, site, source);
      return overflow || accessAt(site, attrs).fault(arrays);
    },

    get_expand_impl(_kernel, { inputs }, attrs): Expansion<Names> | undefined {
      if (!isRouted(inputs, writer.addressing(inputs, attrs))) return undefined;
      return (rank, arrays) => {
        const access = accessAt(rank, attrs);
        const shard = inPlace ? arrays[0]!.contiguous() : arrays[0]!.clone();
        return routedWrite(rank, access, arrays, {
          shard,
          values: valuesOf(access, arrays, rank),
          mode: writer.mode(attrs),
        });
      };
    },

    kernel(arrays, attrs, site): LocalArray {
      const access = accessAt(site, attrs);
      const [target, mode] = [arrays[0]!, writer.mode(attrs)];
      const dtype = workingDType(target.dtype, mode);
      const working = inPlace ? target.to(dtype) : target.clone(dtype);
      const values = valuesOf(access, arrays, site);
      write(access.into(working, arrays), values.to(dtype), mode);
      return working.to(target.dtype);
    },
  };
}
