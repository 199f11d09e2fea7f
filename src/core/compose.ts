import { ShardwiseError, show } from '../errors.js';
import type { Layout } from '../layout/layout.js';
import type { Attrs, Entry } from './entry.js';
import type { Operand } from './op.js';
import type { Operands } from './operands.js';
import { streamFor } from './random.js';
import { pinned } from './results.js';
import { Tensor, type Home } from './tensor.js';

const NOTHING: readonly Tensor[] = [];

/** Runs a composite op, as a scope of its own. `parsed` are its checked attributes, and `raw` those of the call. */
export function compose(
  home: Home,
  { name, composite }: Entry,
  operands: Operands,
  parsed: Attrs,
  raw: Attrs | undefined,
): Tensor | Tensor[] {
  const attrs = composite!.random ? { ...parsed, generator: streamFor(raw, home.generator) } : parsed;
  const token = home.scopes.begin();
  let results = NOTHING;
  try {
    let result = composite!.compose(operands as Tensor[], attrs, home.call);
    if (!(result instanceof Tensor) && !(Array.isArray(result) && result.every((item) => item instanceof Tensor))) {
      throw new ShardwiseError(
        'PLUGIN_CONTRACT',
        `compose returned ${show(result)}. Return a tensor, or a list of them.`,
      );
    }
    if (parsed.layout) result = pinned(name, result, parsed.layout as Layout, operands);
    results = Array.isArray(result) ? result : [result];
    return result;
  } finally {
    home.scopes.end(token, results, composite!.keepsNothing === true);
  }
}

/** A call of a factory with `requiresGrad`. */
export function makeLeaf(
  home: Home,
  name: string,
  inputs: readonly Operand[],
  { requiresGrad, ...attrs }: Attrs,
): Tensor | Tensor[] {
  const result = home.call<Tensor | Tensor[]>(name, inputs, attrs);
  for (const tensor of [result].flat()) if (requiresGrad !== false) tensor.requiresGrad = requiresGrad as boolean;
  return result;
}
