import {
  range,
  type DistributedOp,
  type Each,
  type Expansion,
  type InputNames,
  type Layout,
  type LocalArray,
  type Spec,
} from '../../kit.js';
import { Access, read } from './access.js';
import type { Addressing } from './addressing.js';
import { routedRead } from './routing.js';
import { isRouted, readPlans } from './sharding.js';

type Hooks<Attrs, Names extends InputNames> = Required<
  Pick<
    DistributedOp<Attrs, Names>,
    | 'strided'
    | 'exact'
    | 'linear'
    | 'roundsNothing'
    | 'infer_layout'
    | 'check'
    | 'checks'
    | 'get_expand_impl'
    | 'kernel'
  >
>;

/** The hooks of an op that reads its first input at indices. */
export function reading<Attrs, Names extends InputNames>(
  addressingOf: (inputs: Each<Spec, Names>, attrs: Attrs) => Addressing,
): Hooks<Attrs & { readonly layout?: Layout }, Names> {
  const accessAt = Access.cached(addressingOf);
  return {
    strided: true,
    // Each element of a pending output has one term.
    exact: {},
    linear: () => [[0]],
    roundsNothing: true,
    infer_layout: (inputs, attrs) => readPlans(inputs, addressingOf(inputs, attrs), { layout: attrs.layout }),
    checks: (inputs) => range(inputs.length).slice(1),
    check: (arrays, attrs, site) => accessAt(site, attrs).fault(arrays),

    get_expand_impl(_kernel, { inputs }, attrs): Expansion<Names> | undefined {
      if (!isRouted(inputs, addressingOf(inputs, attrs))) return undefined;
      return (rank, arrays) => routedRead(rank, accessAt(rank, attrs), arrays);
    },

    kernel(arrays, attrs, site): LocalArray {
      const access = accessAt(site, attrs);
      return read(access.into(arrays[0]!, arrays), access.shape).to(site.outputs[0].dtype);
    },
  };
}
