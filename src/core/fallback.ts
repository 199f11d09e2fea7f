/** How exact mode gives any op the standalone bits. */
import type { Program } from '../collectives/member.js';
import { boxView } from '../collectives/redistribute.js';
import type { Request } from '../collectives/transport.js';
import { LocalArray } from '../device/array.js';
import { isFloat } from '../dtype.js';
import { ShardwiseError } from '../errors.js';
import { evenDim, Spec } from '../layout/spec.js';
import { full, identityOf } from '../local/create.js';
import type { Attrs } from './entry.js';
import type { Mover } from './mover.js';
import type { DistributedOp, Expansion, KernelResult, Plan } from './op.js';
import { Rank } from './rank.js';
import type { Fallback } from './tracer.js';

/** A call whose plan is chosen. */
interface Planned {
  readonly name: string;
  readonly op: DistributedOp;
  readonly plan: Plan<Spec>;
  readonly attrs: Attrs;
  readonly sites: readonly Rank[];
  readonly written: readonly number[];
  readonly strided: boolean;
}

export function notAGenerator(): ShardwiseError {
  return new ShardwiseError('PLUGIN_CONTRACT', 'the expansion is no generator. Write it as function* (rank, inputs).');
}

/** Gathers the inputs, runs the kernel as a standalone call would, and keeps this rank's part of what it gave and wrote. */
export function gathered(step: Planned, mover: Mover, reason: Fallback['reason']): Expansion {
  const { name, op, plan, written } = step;
  const attrs = { ...step.attrs, layout: undefined };
  const standalone = (spec: Spec): Spec => Spec.of(spec.shape, spec.dtype).with({ scalar: spec.scalar });
  return function* (rank, shards): Program<KernelResult> {
    if (rank === step.sites[0]) mover.lockstep.tracer.fallback({ op: name, reason });
    const wholes: LocalArray[] = [];
    for (const [i, spec] of plan.inputs.entries()) {
      const whole = spec && (yield* rank.redistribute(shards[i], spec, spec.resolved().unsharded()));
      wholes.push(whole && !step.strided ? whole.contiguous() : whole);
    }
    const inputs = plan.inputs.map((spec) => spec && standalone(spec));
    const outputs = op.infer_layout(inputs, attrs)[0].outputs.map((fields) => Spec.checked(fields));
    const site = new Rank(mover, rank.call, { inputs, outputs }, 0, rank.device);
    site.drawn = rank.drawn;
    const results = [op.kernel(wholes, attrs, site)].flat();
    for (const i of written) {
      const part = boxView(wholes[i], inputs[i].boxOf(0), plan.inputs[i].boxOf(rank.rank));
      if (part.storage !== shards[i].storage) shards[i].assign(part);
    }
    return results.map((whole, k) => (whole instanceof LocalArray ? partOf(whole, plan.outputs[k], rank) : whole));
  };
}

/** This rank's shard of a whole array, in memory of its own. Of a pending sum, the first rank holds all. */
function partOf(whole: LocalArray, spec: Spec, { rank, mesh, device }: Rank): LocalArray {
  const dims = spec.dims.map((dim, d) => (dim.cuts.length > 0 ? dim : evenDim(mesh, dim.axes, whole.shape[d])));
  const known = spec.with({ dims });
  const part = boxView(whole, known.unsharded().boxOf(rank), known.boxOf(rank));
  if (spec.partial && mesh.indexOf(rank, spec.partial.axes) > 0)
    return full(device, part.shape, identityOf(spec.partial.op, spec.heldDType), spec.heldDType);
  return part.size === whole.size ? part.to(spec.heldDType) : part.clone(spec.heldDType);
}

function sumsFloats({ collective }: Request): boolean {
  return (
    (collective?.kind === 'allReduce' || collective?.kind === 'reduceScatter') &&
    collective.op === 'sum' &&
    isFloat(collective.output.dtype)
  );
}

/**
 * Runs an expansion until it asks for a sum of floats, and then drops it for the fallback. All ranks make the same
 * collectives, so all drop it in the same round. It writes to copies, so that it leaves nothing behind.
 */
export function guarded(step: Planned, mover: Mover, expansion: Expansion): Expansion {
  const fallback = gathered(step, mover, 'collective sum');
  return function* (rank, shards): Program<KernelResult> {
    const copies = shards.map((shard, i) => (step.written.includes(i) ? shard.clone() : shard));
    const program = expansion(rank, copies);
    if (typeof program?.next !== 'function') throw notAGenerator();
    for (let next = program.next(); ; next = program.next()) {
      if (next.done) {
        for (const i of step.written) shards[i].assign(copies[i]);
        return next.value;
      }
      if (sumsFloats(next.value ?? {})) return yield* fallback(rank, shards);
      yield next.value;
    }
  };
}
