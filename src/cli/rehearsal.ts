/**
 * Runs a call through the real dispatcher, on tensors that have a spec and no elements. So composite ops and pending
 * reductions are planned exactly as they would be, on a mesh of any size.
 */
import { EmbeddedTransport } from '../collectives/embedded.js';
import type { Attrs } from '../core/entry.js';
import { Mover } from '../core/mover.js';
import { plansFor, priced, type Offer } from '../core/offers.js';
import type { Operands } from '../core/operands.js';
import { pinned } from '../core/results.js';
import type { Step } from '../core/step.js';
import { Tensor } from '../core/tensor.js';
import type { LocalArray } from '../device/array.js';
import type { Scalar } from '../dtype.js';
import { createRuntime, type Runtime } from '../index.js';
import type { Route } from '../layout/route.js';
import { Spec } from '../layout/spec.js';
import { MOVER } from '../runtime/container.js';
import { TOKENS } from '../runtime/tokens.js';

/** A redistribution that the call would do. */
export interface Transfer {
  readonly what: string;
  readonly to: Spec;
  readonly route: Route;
}

/** One primitive op's turn. */
export interface Choice {
  readonly op: string;
  readonly offers: readonly Offer[];
  readonly chosen: Offer;
  /** Whether the op's expansion runs, whose collectives only it knows. */
  readonly expands: boolean;
}

export interface Outcome {
  readonly choices: readonly Choice[];
  readonly transfers: readonly Transfer[];
  /** Undefined if the call went on in a way that depends on its data. */
  readonly outputs: readonly Spec[] | undefined;
}

class NeedsData extends Error {}

class NoRanks extends EmbeddedTransport {
  override ranksOf(): readonly number[] {
    return [];
  }
}

class DryMover extends Mover {
  transfers: Transfer[] = [];

  note(what: string, from: Spec, to: Spec): void {
    if (from.isDynamic) throw new NeedsData();
    const route = from.key === to.key ? undefined : this.route(from, to);
    if (route?.bytes) this.transfers.push({ what, to, route });
  }

  override borrow(op: string, _arrays: readonly LocalArray[], from: Spec, to: Spec): readonly LocalArray[] {
    this.note(op, from, to);
    if (to.mesh.isStandalone) throw new NeedsData();
    return [];
  }

  override checkFits(): void {}
}

/** In place of running a step: notes its choice and its transfers, and makes its outputs. */
function rehearse(step: Step, operands: Operands, choices: Choice[]): Tensor | Tensor[] {
  const { name, entry, op, plan, attrs, layout, mesh, home } = step;
  const given = operands.map((operand) => operand && operand.spec);
  if (given.some((spec) => spec?.isDynamic)) throw new NeedsData();
  const offers = plansFor(entry, given, attrs).map((each) => priced(entry, each, given, attrs));
  const keyOf = ({ inputs, outputs }: typeof plan): string => [...inputs, ...outputs].map((spec) => spec?.key).join();
  const expands = !mesh.isStandalone && Boolean(op.get_expand_impl?.(() => [], plan, attrs));
  choices.push({
    op: name,
    offers,
    chosen: offers.find((offer) => keyOf(offer.plan) === keyOf(plan))!,
    expands,
  });

  const mover = home.mover as DryMover;
  given.forEach((spec, i) => spec && mover.note(`${name}: ${entry.inputName(i)}`, spec, plan.inputs[i]));
  for (const { from, to } of plan.moves ?? []) mover.note(`${name}: expansion`, from, to);
  for (const i of step.written) mover.note(`${name}: ${entry.inputName(i)}, back`, plan.inputs[i], given[i]!);
  if (op.inPlace && !op.view) return operands[0]!;
  const tensors = plan.outputs
    .map((spec) => Tensor.owning(home, spec, []))
    .map((tensor) =>
      layout && !tensor.spec.isDynamic ? (pinned(`${name}: output`, tensor, layout, []) as Tensor) : tensor,
    );
  if (op.inPlace) return operands[0]!.become(tensors[0]);
  return tensors.length === 1 && !op.returnsList ? tensors[0] : tensors;
}

export class Rehearsal {
  /** For registering ops. */
  readonly runtime: Runtime = createRuntime({
    seed: 0,
    configure(container) {
      container.rebind(TOKENS.transport).toConstantValue(new NoRanks());
      container.rebind(MOVER).toConstantValue(DryMover);
    },
  });

  call(name: string, inputs: readonly (Spec | Scalar | null)[], attrs: Attrs): Outcome {
    const { dispatcher, home } = this.runtime;
    const choices: Choice[] = [];
    dispatcher.run = (step, operands): Tensor | Tensor[] => rehearse(step, operands, choices);
    const transfers = ((home.mover as DryMover).transfers = []);
    const operands = inputs.map((input) => (input instanceof Spec ? Tensor.owning(home, input, []) : input));
    try {
      const outputs = [dispatcher.call(home, name, operands, attrs)].flat().map((tensor) => tensor.ready().spec);
      return { choices, transfers, outputs };
    } catch (error) {
      if (!(error instanceof NeedsData)) throw error;
      return { choices, transfers, outputs: undefined };
    }
  }
}
