/** The plans that exact mode allows. */
import { routeBetween } from '../layout/route.js';
import { isFloatSum, Spec } from '../layout/spec.js';
import type { DistributedOp, Plan } from './op.js';
import type { Fallback } from './tracer.js';

/** A plan, which in exact mode may be one that gathers. */
export interface CheckedPlan extends Plan<Spec> {
  readonly fallback?: Fallback['reason'];
}

/** The plan with whole inputs. Its outputs keep their layouts, so that what follows stays sharded. */
export function gathering(op: DistributedOp, plan: Plan<Spec>, fallback: Fallback['reason']): CheckedPlan {
  const whole = (spec: Spec): Spec => spec.resolved().unsharded();
  return {
    inputs: plan.inputs.map((spec) => spec && whole(spec)),
    outputs: plan.outputs.map((spec) => (op.inPlace && !op.view ? whole(spec) : spec.resolved())),
    fallback,
  };
}

/** What becomes of a plan in exact mode. */
export function exactPlan(op: DistributedOp, plan: Plan<Spec>): CheckedPlan {
  if (!op.exact) {
    if ([...plan.inputs, ...plan.outputs].some(isFloatSum)) return gathering(op, plan, 'pending sum');
    return op.tolerance ? gathering(op, plan, 'tolerance') : plan;
  }
  const sums = plan.outputs.filter(isFloatSum);
  if (!op.exact.get_expand_impl || sums.length === 0) return plan;
  return {
    ...plan,
    outputs: plan.outputs.map((spec) => (isFloatSum(spec) ? spec.resolved() : spec)),
    bytes: sums.reduce((bytes, spec) => bytes + routeBetween(spec, spec.resolved()).bytes, plan.bytes ?? 0),
  };
}
