import { isFloat } from '../../dtype.js';
import { ShardwiseError } from '../../errors.js';
import type { Dispatcher } from '../dispatcher.js';
import type { Call } from '../op.js';
import type { Operands } from '../operands.js';
import type { RandomState } from '../random.js';
import type { Step } from '../step.js';
import type { Tensor } from '../tensor.js';
import type { ArithmeticFactory, GradientArithmetic } from './arithmetic.js';
import { History, type ViewLink } from './history.js';
import { LeafNode, Leaves } from './leaves.js';
import { MoveNode, type Edge } from './node.js';
import { isRead, OpNode } from './op-node.js';
import { alias, hollow } from './saved.js';
import { viewNode, WriteThroughNode } from './views.js';

type Result = Tensor | Tensor[];

/** Records the calls that gradients will flow back through. */
export class Tape {
  enabled: boolean = true;
  inBackward: boolean = false;
  readonly leaves: Leaves = new Leaves(this);
  readonly arithmetic: GradientArithmetic;

  constructor(
    readonly dispatcher: Dispatcher,
    readonly call: Call,
    arithmetic: ArithmeticFactory,
  ) {
    this.arithmetic = arithmetic(call);
  }

  /** Runs `body` with recording on or off. */
  with<T>(enabled: boolean, body: () => T): T {
    const outer = this.enabled;
    this.enabled = enabled;
    try {
      return body();
    } finally {
      this.enabled = outer;
    }
  }

  /** Runs `body` as a backward pass, which is recorded only for a second derivative. */
  during(createGraph: boolean, body: () => void): void {
    const outer = this.inBackward;
    this.inBackward = true;
    try {
      this.with(createGraph, body);
    } finally {
      this.inBackward = outer;
      if (!outer) this.dispatcher.mover.device.retaining?.(false);
    }
  }

  /** @internal Where a tensor's gradient goes. A view whose base has a new history gets one to match. */
  edgeOf({ history }: Tensor): Edge | undefined {
    if (history?.link && history.epoch !== history.root.epoch) {
      for (const view of history.chain.filter(({ epoch }) => epoch !== history.root.epoch)) {
        const { parent, index } = view.link!;
        view.edge = parent.edge && { node: viewNode(this, view.link!, parent.edge), index };
        view.epoch = history.root.epoch;
      }
    }
    return history?.edge;
  }

  /** Makes a tensor that has no edge a leaf. */
  watch(tensor: Tensor): void {
    const old = tensor.history;
    const history = old?.root === old && old ? old : (tensor.history = new History(tensor.spec, undefined));
    history.edge = { node: (history.leaf ??= new LeafNode(tensor.spec.resolved())), index: 0 };
  }

  /** Records that `copy` has the value of `source`. */
  follow(source: Tensor, copy: Tensor): void {
    const edge = this.enabled ? this.edgeOf(source) : undefined;
    if (edge)
      copy.history = new History(copy.spec, { node: new MoveNode('redistribute', [edge], [copy.spec]), index: 0 });
  }

  /** Whether a call may concern the tape. Most do not, and this is all that they pay. */
  concerns(step: Step, operands: Operands): boolean {
    if (step.isView) return true;
    for (let i = 0; i < operands.length && this.enabled; i++) if (operands[i]?.history) return true;
    return false;
  }

  /** Runs a call through `execute`, and gives its results their histories. */
  record(step: Step, operands: Operands, execute: () => Result, random: RandomState | undefined): Result {
    const edges = operands.map((operand) => (operand && this.enabled ? this.edgeOf(operand) : undefined));
    const differentiable = edges.some(Boolean) && step.plan.outputs.some(({ dtype }) => isFloat(dtype));
    if (step.inPlace && this.enabled) this.#checkWrite(step, operands[0]!, differentiable);
    const kept = differentiable
      ? operands.map((operand, i) => operand && this.#keep(step, operands, edges, i))
      : undefined;
    if (step.isView) return this.#recordView(step, operands, edges, kept, execute);
    const result = execute();
    if (!kept) return result;
    this.dispatcher.mover.device.retaining?.(true);

    const outputs = Array.isArray(result) ? result : [result];
    const node = new OpNode(
      this,
      step,
      edges,
      kept,
      outputs.map(({ spec }) => spec),
      random,
    );
    if (step.inPlace) this.#rewrite(outputs[0], node);
    else
      outputs.forEach(
        (output, index) => isFloat(output.dtype) && (output.history = new History(output.spec, { node, index })),
      );
    const read = isRead(step, edges, -1);
    node.seal(
      outputs.map((output) =>
        read ? alias(output, this.edgeOf(output)) : hollow(this.dispatcher, output.spec, output.place),
      ),
    );
    return result;
  }

  #checkWrite(step: Step, { history }: Tensor, differentiable: boolean): void {
    if (!history) return;
    const { root, link } = history;
    const name = step.entry.inputName(0);
    if (root.edge?.node instanceof LeafNode && root.leaf && (root === history || !step.isView)) {
      throw new ShardwiseError(
        'GRADIENT',
        `${name} is ${root === history ? '' : 'a view of '}a leaf that requires a gradient, so it cannot be changed in place. Do it inside sw.noGrad, or to a clone.`,
      );
    }
    if (root !== history && !link && !step.isView && (differentiable || root.edge)) {
      throw new ShardwiseError(
        'GRADIENT',
        `${name} is a view that was taken inside sw.noGrad, so this write cannot be recorded. Take the view outside, or write inside.`,
      );
    }
  }

  /** An input as the node keeps it: as it is before any redistribution, and before this call writes it. */
  #keep(step: Step, operands: Operands, edges: readonly (Edge | undefined)[], i: number): Tensor {
    const operand = operands[i]!;
    if (operand.spec.scalar) return operand;
    if (!isRead(step, edges, i)) return hollow(this.dispatcher, operand.spec, operand.place);
    const overwritten = step.inPlace && operand.sharesStorage(operands[0]!);
    return overwritten ? operand.copyAs(step.name, operand.spec) : alias(operand, edges[i]);
  }

  #rewrite(target: Tensor, node: OpNode): void {
    const history = (target.history ??= new History(target.spec, undefined));
    const { root } = history;
    root.edge = {
      node: root === history ? node : new WriteThroughNode(this, node, history, target.geometry),
      index: 0,
    };
    root.epoch++;
  }

  #recordView(
    step: Step,
    operands: Operands,
    edges: readonly (Edge | undefined)[],
    kept: readonly (Tensor | null)[] | undefined,
    execute: () => Result,
  ): Result {
    const base = operands[0]!;
    // Read first, since an in-place view op replaces them.
    const { memory, place, spec } = base;
    const parent = (base.history ??= new History(spec, undefined));
    const result = execute();
    const outputs = Array.isArray(result) ? result : [result];
    const specs = outputs.map((output) => output.spec);
    const node =
      kept &&
      edges[0] &&
      new OpNode(this, step, edges.slice(0, 1), kept, specs).seal(
        specs.map((each) => hollow(this.dispatcher, each, undefined)),
      );
    const linked = this.enabled && (parent.root === parent || parent.link !== undefined);
    const others = operands.slice(1);
    for (let index = 0; index < outputs.length; index++) {
      const output = outputs[index];
      const edge = node ? { node, index } : undefined;
      const link: ViewLink | undefined = linked ? { parent, step, place, others, outputs: specs, index } : undefined;
      output.history =
        output.memory === memory
          ? new History(output.spec, edge, parent.root, link)
          : edge && new History(output.spec, edge);
    }
    // A leaf that changed its own shape, which it may while the tape is off, stays a leaf.
    if (step.inPlace && parent.leaf && parent.edge?.node === parent.leaf) this.watch(base);
    return result;
  }
}
