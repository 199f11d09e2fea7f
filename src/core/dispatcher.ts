import { inject, injectable } from 'inversify';
import { attribute, ShardwiseError, show } from '../errors.js';
import type { Layout } from '../layout/layout.js';
import { Spec } from '../layout/spec.js';
import { LocalArray } from '../local/array.js';
import { auditCall } from './audit.js';
import { checkData, compute } from './compute.js';
import type { Attrs, Entry } from './entry.js';
import { KnownView } from './known-view.js';
import { Memory } from './memory.js';
import { Mover } from './mover.js';
import type { Call, Operand } from './op.js';
import { bindOperands, type Operands } from './operands.js';
import { Planner } from './planner.js';
import { agreeOnSeed, RandomGenerator, streamFor } from './random.js';
import type { LocalCall } from './rank.js';
import type { Registry } from './registry.js';
import { pinned, placesOf, resultsOf } from './results.js';
import type { Step } from './step.js';
import { ARITHMETIC, type ArithmeticFactory } from './tape/arithmetic.js';
import { GradientRequests } from './tape/requests.js';
import { Tape } from './tape/tape.js';
import { Tensor } from './tensor.js';
import { SETTINGS, TOKENS, type Settings } from './tokens.js';
import { checkWrites } from './writes.js';

/** Runs ops by name. It knows the plugin contract and no op. */
@injectable()
export class Dispatcher {
  /** @internal The default random stream. */
  generator: RandomGenerator;
  /** @internal */
  readonly registry: Registry;
  /** @internal */
  readonly planner: Planner;
  /** @internal */
  readonly mover: Mover;
  /** @internal */
  readonly tape: Tape;
  /** @internal */
  readonly requests: GradientRequests;
  #insideKernel = false;

  /** @internal */
  constructor(
    @inject(TOKENS.registry) registry: Registry,
    @inject(Planner) planner: Planner,
    @inject(Mover) mover: Mover,
    @inject(SETTINGS) { seed }: Settings,
    @inject(ARITHMETIC) arithmetic: ArithmeticFactory,
  ) {
    this.registry = registry;
    this.planner = planner;
    this.mover = mover;
    this.tape = new Tape(this, this.#callTensors, arithmetic);
    this.requests = new GradientRequests(this.tape);
    this.generator = new RandomGenerator(seed ?? agreeOnSeed(mover.lockstep, mover.device), mover.lockstep);
  }

  /** Validates, plans, redistributes, runs and records one call. */
  call(name: string, inputs: readonly Operand[], attrs?: Attrs): Tensor | Tensor[] {
    const entry = this.registry.get(name);
    try {
      const operands = bindOperands(this, entry, inputs, attrs);
      if (attrs?.layout !== undefined && entry.header.inPlace) {
        throw new ShardwiseError(
          'INVALID_ARGUMENT',
          "an in-place op keeps its destination's layout. Leave layout out.",
        );
      }
      if (attrs?.requiresGrad !== undefined && entry.runtimeKeys.has('requiresGrad'))
        return this.#makeLeaf(name, inputs, attrs);
      if (entry.composite) return this.#compose(entry, operands, attrs);

      let step = this.planner.step(entry, operands, attrs, this.callLocal);
      // The user cannot redistribute inside a backward pass, so strictness does not reach there.
      if (step.refusal && !this.tape.inBackward) throw new ShardwiseError('IMPLICIT_REDISTRIBUTION', step.refusal);
      while (step.resolves.length > 0) {
        for (const i of step.resolves) operands[i]!.resolve(entry.name);
        for (const operand of operands) operand?.ready();
        step = this.planner.step(entry, operands, attrs, this.callLocal);
      }
      return this.run(step, operands, attrs);
    } catch (error) {
      throw attribute(error, entry.name);
    }
  }

  /** @internal Runs a call under a given plan. */
  run(step: Step, operands: Operands, attrs: Attrs | undefined): Tensor | Tensor[] {
    const generator = step.draws === undefined ? undefined : this.#generatorFor(attrs);
    if (this.mover.debug && !step.mesh.isStandalone) auditCall(this.mover, step, operands, generator?.position);
    const result =
      !this.#insideKernel && this.tape.concerns(step, operands)
        ? this.#record(step, operands, generator)
        : this.#execute(step, operands, generator);
    return step.layout ? pinned(step.name, result, step.layout, operands) : result;
  }

  #record(step: Step, operands: Operands, generator: RandomGenerator | undefined): Tensor | Tensor[] {
    return this.tape.record(step, operands, () => this.#execute(step, operands, generator), generator?.position);
  }

  #execute(step: Step, operands: Operands, generator: RandomGenerator | undefined): Tensor | Tensor[] {
    const known = step.knownView?.takeOf(operands[0]!);
    if (known) return known;
    const { lockstep } = this.mover;
    if (step.written.length > 0 || step.inPlace) {
      if (!this.#insideKernel) lockstep.requireEveryProcess('a write to a tensor');
      checkWrites(step, operands);
    }
    const places = step.isView ? placesOf(step, operands[0]!) : undefined;
    const feeds = this.#feed(step, operands);
    if (step.checks) checkData(lockstep, step, feeds);
    const drawn = generator?.position;
    if (drawn) for (const site of step.sites) site.drawn = drawn;
    const outputs = compute(lockstep, step, feeds);
    // Only now, since an expansion may still refuse the call.
    generator?.take(step.draws!);
    for (let k = 0; k < step.written.length; k++) this.#writeBack(step, step.written[k], operands, feeds, outputs);
    const result = resultsOf(this, step, operands, outputs, places);
    if (places && step.written.length === 0 && !step.checks && !generator)
      step.knownView = KnownView.of(operands, result);
    return result;
  }

  /** @internal What kernels get as `site.call`. */
  readonly callLocal = ((name, inputs, attrs) => {
    const lend = (array: LocalArray): Tensor => {
      const spec = Spec.of(array.shape, array.dtype);
      array.storage.claimed = true;
      return new Tensor(this, new Memory(spec, [array]), spec, [array], array);
    };
    const lent = inputs
      .filter((input) => input instanceof LocalArray)
      .map(({ storage }) => ({ storage, claimed: storage.claimed }));
    const outer = this.#insideKernel;
    this.#insideKernel = true;
    try {
      const result = this.call(
        name,
        inputs.map((input) => (input instanceof LocalArray ? lend(input) : input)),
        attrs,
      );
      const take = ({ locals: [array] }: Tensor): LocalArray => {
        array.storage.claimed = false;
        return array;
      };
      return Array.isArray(result) ? result.map(take) : take(result);
    } finally {
      this.#insideKernel = outer;
      for (const { storage, claimed } of lent) storage.claimed = claimed;
    }
  }) as LocalCall;

  readonly #callTensors = ((name, inputs, attrs) => this.call(name, inputs, attrs)) as Call;

  #compose(entry: Entry, operands: Operands, raw: Attrs | undefined): Tensor | Tensor[] {
    let attrs = this.planner.attrs(entry, raw);
    if (entry.composite!.random) attrs = { ...attrs, generator: streamFor(raw, this.generator) };
    const result = entry.composite!.compose(operands as Tensor[], attrs, this.#callTensors);
    if (!(result instanceof Tensor) && !(Array.isArray(result) && result.every((item) => item instanceof Tensor))) {
      throw new ShardwiseError(
        'PLUGIN_CONTRACT',
        `compose returned ${show(result)}. Return a tensor, or a list of them.`,
      );
    }
    return attrs.layout ? pinned(entry.name, result, attrs.layout as Layout, operands) : result;
  }

  #makeLeaf(name: string, inputs: readonly Operand[], { requiresGrad, ...attrs }: Attrs): Tensor | Tensor[] {
    const result = this.call(name, inputs, attrs);
    for (const tensor of [result].flat()) if (requiresGrad !== false) tensor.requiresGrad = requiresGrad as boolean;
    return result;
  }

  #generatorFor(attrs: Attrs | undefined): RandomGenerator {
    this.mover.lockstep.requireEveryProcess('a random draw');
    if (this.#insideKernel) {
      throw new ShardwiseError(
        'PLUGIN_CONTRACT',
        'a kernel called a random op, which would draw once per rank. Use defineComposite, or a draws hook.',
      );
    }
    return streamFor(attrs, this.generator);
  }

  /** Brings the inputs to the plan's specs. */
  #feed(step: Step, operands: Operands): LocalArray[][] {
    const { name, plan, sites, written } = step;
    // Lists on this path are made at their length: growing an empty one costs a tenth of a small op.
    const feeds = new Array<LocalArray[]>(sites.length);
    for (let r = 0; r < sites.length; r++) feeds[r] = new Array<LocalArray>(operands.length);
    for (let i = 0; i < operands.length; i++) {
      const operand = operands[i];
      let arrays = operand?.locals;
      if (written.length > 0 && operand && needsOwnCopy(step, operands, i))
        arrays = this.mover.copy(name, arrays!, operand.spec, plan.inputs[i]);
      else if (step.moved[i]) arrays = this.mover.borrow(name, arrays!, operand!.spec, plan.inputs[i]);
      for (let r = 0; r < sites.length; r++) {
        // All ranks read the one array of a standalone input.
        const array = arrays?.[arrays.length === 1 ? 0 : r];
        feeds[r][i] = array === undefined ? null! : step.strided ? array : array.contiguous();
      }
    }
    return feeds;
  }

  /** Completes a write that the kernel did on a copy of the input, or that it returned as a new array. */
  #writeBack(step: Step, i: number, operands: Operands, feeds: LocalArray[][], outputs: LocalArray[][]): void {
    const target = operands[i]!;
    target.memory.recordWrite();
    const returned = i === 0 && step.inPlace;
    const arrays = returned ? outputs[0] : feeds.map((feed) => feed[i]);
    let same = 0;
    while (same < arrays.length && arrays[same] === target.locals[same]) same++;
    if (same === target.locals.length) return;
    const moved = this.mover.borrow(
      step.name,
      arrays,
      returned ? step.plan.outputs[0] : step.plan.inputs[i],
      target.spec,
    );
    for (const [r, local] of target.locals.entries()) if (local !== moved[r]) local.assign(moved[r]);
  }
}

/** Whether the kernel must get a copy: of a destination that is not where the plan wants it, or of a source that a write could change. */
function needsOwnCopy({ written, moved, mesh }: Step, operands: Operands, i: number): boolean {
  const operand = operands[i]!;
  let shares = false;
  for (let k = 0; k < written.length; k++) {
    if (written[k] === i) return moved[i] || operand.spec.mesh.isStandalone !== mesh.isStandalone;
    shares ||= operands[written[k]]!.memory === operand.memory;
  }
  return shares;
}
