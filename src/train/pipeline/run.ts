/** The forward and backward passes of one step. Every process goes through all, and computes only on its own meshes. */
import type { Scopes } from '../../core/scopes.js';
import type { Tensor } from '../../core/tensor.js';
import type { Mesh } from '../../layout/mesh.js';
import { runBackward } from '../../tape/backward.js';
import { settledIn } from '../../tape/sums.js';
import type { Tape } from '../../tape/tape.js';
import { mapTensors, tensorsIn } from '../modules/nests.js';
import { Inlet } from './inlet.js';
import { movedTo } from './placement.js';
import type { Action } from './schedule.js';
import type { Streams } from './streams.js';

/** A stage, ready to run. Without a pipeline there is one, on no mesh in particular. */
export interface Part {
  readonly mesh: Mesh | undefined;
  readonly forward: (input: unknown) => unknown;
}

export interface MicroBatch {
  readonly input: unknown;
  readonly streams: Streams;
  /** From the last stage's output to this micro-batch's share of the loss. */
  readonly loss: (output: unknown) => Tensor;
}

/** What one stage keeps of one micro-batch, until its backward pass. */
interface Slot {
  input?: unknown;
  /** One per tensor of the input, where that requires a gradient. */
  inlets?: readonly (Inlet | undefined)[];
  output?: unknown;
  /** One per tensor of the output. */
  grads?: readonly (Tensor | undefined)[];
}

const underWay = new WeakMap<Tape, number>();

/** The micro-batch whose pass is being made, if any is. */
export function microBatchOn(tape: Tape): number | undefined {
  return underWay.get(tape);
}

export class Run {
  readonly #slots: Slot[][];
  #loss: Tensor | undefined;

  constructor(
    private readonly tape: Tape,
    private readonly scopes: Scopes,
    private readonly parts: readonly Part[],
    private readonly microBatches: readonly MicroBatch[],
  ) {
    this.#slots = microBatches.map(({ input }) => parts.map((_, stage) => (stage === 0 ? { input } : {})));
  }

  /** Returns the sum of the micro-batches' losses. */
  perform(actions: readonly Action[]): Tensor {
    try {
      for (const action of actions) this.#act(action);
    } finally {
      underWay.delete(this.tape);
    }
    return this.#loss!;
  }

  #act({ pass, stage, microBatch, handOver }: Action): void {
    const slots = this.#slots[microBatch];
    underWay.set(this.tape, microBatch);
    if (handOver && pass === 'forward') this.#passOn(slots[stage], slots[stage + 1], this.parts[stage + 1].mesh!);
    else if (handOver) this.#passBack(slots[stage], slots[stage - 1]);
    else if (pass === 'forward') {
      const slot = slots[stage];
      this.#briefly(
        () => this.#forward(slot, this.parts[stage], this.microBatches[microBatch]),
        () => [...tensorsIn([slot.output, slot.grads]), this.#loss],
      );
    } else this.#briefly(() => this.#backward(slots[stage]));
  }

  /** A user's scope would keep the tensors of all micro-batches until it ends, so inside one each pass has its own. */
  #briefly(pass: () => void, survivors: () => (Tensor | undefined)[] = () => []): void {
    if (this.scopes.isOpen) this.scopes.run(pass, survivors);
    else pass();
  }

  #forward(slot: Slot, part: Part, { streams, loss }: MicroBatch): void {
    slot.output = streams.during(() => part.forward(slot.input));
    slot.input = undefined;
    if (part !== this.parts.at(-1)) return;
    const share = streams.during(() => loss(slot.output));
    [slot.output, slot.grads] = [share, [this.tape.arithmetic.filled(share.home, share.spec, 1)]];
    this.#loss = this.#loss?.add(share.detach()) ?? share.detach();
  }

  #backward(slot: Slot): void {
    const { tape } = this;
    const flows = tensorsIn(slot.output).flatMap((output, k) => {
      const [root, seed] = [tape.edgeOf(output), slot.grads![k]];
      return root && seed ? [{ root, seed }] : [];
    });
    slot.output = slot.grads = undefined;
    const [roots, seeds] = [flows.map(({ root }) => root), flows.map(({ seed }) => seed)];
    runBackward(tape, { roots, seeds, retainGraph: false, createGraph: false });
  }

  #passOn(from: Slot, to: Slot, mesh: Mesh): void {
    const inlets: (Inlet | undefined)[] = [];
    to.input = mapTensors(from.output, (output, k) => {
      const moved = movedTo(mesh, output.detach());
      inlets[k] = output.requiresGrad ? new Inlet(moved) : undefined;
      return inlets[k]?.tensor ?? moved;
    });
    to.inlets = inlets;
  }

  #passBack(from: Slot, to: Slot): void {
    to.grads = tensorsIn(to.output).map((output, k) => {
      const grad = from.inlets![k]?.takeGradient();
      return grad && settledIn(grad, output.spec);
    });
    from.inlets = undefined;
  }
}
