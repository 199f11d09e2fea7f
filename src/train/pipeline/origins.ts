/**
 * Follows a micro-batch through the model, to tell what each tensor that reaches the loss is to the rows. It computes
 * nothing. Where the model reduces its rows, the calls from there on are noted, to be made again on all rows.
 */
import type { Memory } from '../../core/memory.js';
import { writtenBy, type OpCall, type Perform, type Policy } from '../../core/policies.js';
import type { Tensor } from '../../core/tensor.js';
import type { Geometry } from '../../layout/geometry.js';
import type { Runtime } from '../../runtime/runtime.js';
import { sourceOfCopy } from '../../tape/lineage.js';
import {
  factorIn,
  isLinearIn,
  nameOf,
  numberOf,
  reduces,
  reducesRows,
  RESHAPING,
  rowDimAfter,
  selects,
  type RowDim,
} from './row-dims.js';

export interface Rows {
  readonly kind: 'rows';
  readonly dim: RowDim;
  /** Whether the data has decided how many there are. */
  readonly selected?: boolean;
  /** Whether they were divided by what may be a count of the micro-batch. */
  readonly doubtful?: boolean;
}

/** A reduction of the rows, or something that was computed from such. */
export interface Summary {
  readonly kind: 'summary';
  /** Its operands are left out where they are summaries. */
  readonly call: OpCall;
  readonly output: number;
  readonly inputs: readonly Origin[];
  /** Of the operands' memories, when they were read. */
  readonly versions: readonly number[];
  /** Whether the whole batch's is the mean of the micro-batches', weighted by their rows. */
  readonly isMean: boolean;
  readonly grows: boolean;
  readonly doubtful: boolean;
}

/** What is `free` does not depend on the batch. What is `unseen` came in a way that could not be followed. */
export type Origin = Rows | Summary | { readonly kind: 'free' | 'unseen' };

const FREE: Origin = { kind: 'free' };
const UNSEEN: Origin = { kind: 'unseen' };
/** The lengths that they give may be the micro-batch's. */
const STRETCHING = ['expand', 'repeatDims'];
/** They put selected rows back among the others. */
const SCATTERING = /^(indexAdd|putTuples|scatter)/;

const isGrowing = (origin: Origin): boolean => origin.kind === 'summary' && origin.grows;
const isDoubtful = (origin: Origin): boolean => 'doubtful' in origin && origin.doubtful === true;

export class Origins implements Policy {
  /** Tensors on one memory with one `place` have one value. `others` is for the rest of a memory, and its copies. */
  readonly #known = new WeakMap<Memory, Map<Geometry | undefined | 'others', Origin>>();
  readonly #byEdge = new WeakMap<object, Origin>();
  readonly #held: Tensor[] = [];

  /** `start` is the first memory of the step, and `data` the micro-batch's part of the batch. */
  constructor(
    private readonly sw: Runtime,
    readonly rows: number,
    private readonly start: number,
    data: readonly Tensor[],
  ) {
    for (const part of data) {
      this.#set(part, { kind: 'rows', dim: 0 });
      this.#placesOf(part.memory.base).set('others', UNSEEN);
    }
  }

  during<Result>(body: () => Result): Result {
    return this.sw.dispatcher.policies.with({ loss: this }, body);
  }

  of(tensor: Tensor): Origin {
    const { memory, place, spec } = tensor;
    if (spec.scalar) return FREE;
    const known = this.#known.get(memory)?.get(place);
    if (known) return known;
    const source = sourceOfCopy(tensor);
    const inherited = (source && this.#byEdge.get(source)) ?? this.#known.get(memory.base)?.get('others');
    return inherited ?? (memory.base.serial < this.start ? FREE : UNSEEN);
  }

  /** Keeps a tensor from the scopes until `close`. */
  hold(tensor: Tensor): Tensor {
    tensor.holds++;
    this.#held.push(tensor);
    return tensor;
  }

  close(): void {
    for (const tensor of this.#held.splice(0)) tensor.holds--;
  }

  apply(call: OpCall, next: Perform): Tensor | Tensor[] {
    const { entry, operands } = call;
    const inputs = operands.map((operand) => (operand ? this.of(operand) : FREE));
    const written = entry.header.inPlace ? [0] : writtenBy(call);
    const joinsTotal = written.length > 0 && inputs[0].kind !== 'summary' && inputs.some(isSummary);
    // A total may start from zeros, which the call overwrites.
    const before =
      joinsTotal && operands[0]!.numel() === 1 && operands[0]!.memory.base.serial >= this.start
        ? { ...call, operands: operands.with(0, this.#copyOf(operands[0]!)) }
        : call;
    const result = next(call);
    const isLost = written.length > 0 && (entry.primitive!.view || (joinsTotal && before === call));
    (Array.isArray(result) ? result : [result]).forEach((output, k) => {
      const origin = isLost && inputs[0].kind !== 'rows' ? UNSEEN : this.#after(before, inputs, output, k);
      if (written.length > 0 && origin.kind !== 'free' && !(origin.kind === 'rows' && inputs[0].kind === 'rows'))
        this.#known.set(output.memory, new Map([['others', UNSEEN]]));
      this.#set(output, written.length > 0 && entry.primitive!.view ? UNSEEN : origin);
    });
    return result;
  }

  #after(call: OpCall, inputs: readonly Origin[], output: Tensor, k: number): Origin {
    const [first] = inputs;
    if (first?.kind === 'rows' && reduces(call)) {
      if (reducesRows(call, first.dim)) return this.#summary(call, inputs, k);
      if (first.dim === 'unknown') return UNSEEN;
    }
    if (inputs.some(({ kind }) => kind === 'rows')) return this.#rowsAfter(call, inputs, output);
    if (inputs.some(isSummary)) return call.entry.primitive!.draws ? UNSEEN : this.#summary(call, inputs, k);
    const isFree = inputs.length > 0 ? !inputs.includes(UNSEEN) : ['zeros', 'ones'].includes(call.entry.name);
    const isSized = STRETCHING.includes(call.entry.name) || (inputs.length === 0 && output.ndim > 0);
    return isFree && !isSized ? FREE : UNSEEN;
  }

  #rowsAfter(call: OpCall, inputs: readonly Origin[], output: Tensor): Origin {
    if (selects(call)) return { kind: 'rows', dim: 0, selected: true };
    const selected = inputs.some((input) => input.kind === 'rows' && input.selected);
    if (selected && SCATTERING.test(call.entry.name)) return UNSEEN;
    let dim: RowDim = 'unknown';
    for (const [i, input] of inputs.entries()) {
      if (input.kind !== 'rows' || (selected && !input.selected)) continue;
      const own = rowDimAfter(call, call.operands[i]!, input.dim, output);
      if (own === undefined || (own !== 'unknown' && dim !== 'unknown' && own !== dim)) return UNSEEN;
      if (own !== 'unknown') dim = own;
    }
    // One row leaves no trace in the strides, once it has been flattened.
    if (this.rows === 1 && !selected && RESHAPING.includes(nameOf(call)) && output.shape[0] === 1) dim = 0;
    const doubtful =
      this.#mayAverage(call) ||
      (inputs.some((input) => isGrowing(input) || isDoubtful(input)) && inputs.some((_, i) => isLinearIn(call, [i])));
    return { kind: 'rows', dim, selected, doubtful };
  }

  #summary(call: OpCall, inputs: readonly Origin[], output: number): Summary {
    const name = nameOf(call);
    const [first] = inputs;
    const positions = inputs.flatMap((input, i) => (isSummary(input) ? i : []));
    const isRatio = name === 'div' && isGrowing(inputs[1]);
    const grows = first.kind === 'rows' ? ['sum', 'countNonzero'].includes(name) : !isRatio && inputs.some(isGrowing);
    const isMean =
      first.kind === 'rows'
        ? name === 'mean' && !first.selected
        : isLinearIn(call, positions) && inputs.every((input) => !isSummary(input) || input.isMean);
    const scales = ['mul', 'div'].includes(name) && inputs.includes(UNSEEN);
    const doubtful =
      first.kind === 'rows'
        ? grows && isDoubtful(first)
        : inputs.some(isDoubtful) || (grows && (scales || this.#mayAverage(call)));
    const operands = call.operands.map((operand, i) =>
      !operand || isSummary(inputs[i]) ? null : operand.spec.scalar ? operand : this.hold(operand),
    );
    const versions = operands.map((operand) => operand?.memory.base.version ?? 0);
    return { kind: 'summary', call: { ...call, operands }, output, inputs, versions, isMean, grows, doubtful };
  }

  /** Whether a call scales by a plain number that would perhaps be another for the whole batch. */
  #mayAverage(call: OpCall): boolean {
    const i = factorIn(call);
    if (i < 0) return false;
    const by = numberOf(call.operands[i]!);
    return nameOf(call) === 'div' ? Number.isInteger(by) && by > 0 : this.rows > 2 && by === 1 / this.rows;
  }

  #copyOf(tensor: Tensor): Tensor {
    return this.sw.dispatcher.policies.with({ loss: undefined }, () => tensor.clone());
  }

  #placesOf(memory: Memory): Map<Geometry | undefined | 'others', Origin> {
    let places = this.#known.get(memory);
    if (!places) this.#known.set(memory, (places = new Map()));
    return places;
  }

  #set(tensor: Tensor, origin: Origin): void {
    this.#placesOf(tensor.memory).set(tensor.place, origin);
    const edge = sourceOfCopy(tensor) ?? this.sw.tape.edgeOf(tensor);
    if (edge) this.#byEdge.set(edge, origin);
  }
}

function isSummary(origin: Origin): origin is Summary {
  return origin.kind === 'summary';
}
