/**
 * Works out, beside a micro-batch's loss, what that says of the whole batch's. A reduction of the targets alone is taken
 * over all rows, and a sum over the output's rows is scaled up to all rows. For any loss that is linear in such sums and
 * means, the mean of these estimates over the rows is the whole batch's loss. The loss function sees none of this.
 */
import type { Memory } from '../../core/memory.js';
import { writtenBy, type OpCall, type Perform, type Policy } from '../../core/policies.js';
import type { Tensor } from '../../core/tensor.js';
import type { Geometry } from '../../layout/geometry.js';
import type { Runtime } from '../../runtime/runtime.js';
import { isSummed, sourceOfCopy } from '../../tape/lineage.js';
import type { Origins } from './origins.js';
import {
  factorIn,
  isLinearIn,
  likelyRowDim,
  nameOf,
  numberOf,
  reducesRows,
  RESHAPING,
  rowDimAfter,
  type RowDim,
} from './row-dims.js';

/** What a tensor of the loss is to the rows. */
interface Reading {
  /** The same for all rows; one part per row; linear in sums over the rows; or none of these. */
  readonly kind: 'fixed' | 'rows' | 'total' | 'mixed';
  readonly dim?: RowDim;
  /** What stands for it in the estimate, if not itself. */
  readonly estimate?: Tensor | undefined;
  /** For rows that do not depend on the model: those of the whole batch. */
  readonly whole?: (() => Tensor) | undefined;
  /** `batch` for a reduction of such rows, and `unseen` for what came from the micro-batch in a way that is not known. */
  readonly from?: 'batch' | 'unseen' | undefined;
  /** Whether a total grows with the number of rows. */
  readonly grows?: boolean;
  /** Whether it was scaled by a plain number that may be a count. */
  readonly doubtful?: boolean;
}

/** One micro-batch. */
export interface Portion {
  readonly origins: Origins;
  /** The rows of the batch. */
  readonly all: number;
  /** The first tensor with dims in the model's output. */
  readonly output: Tensor | undefined;
  readonly data: readonly (readonly [part: Tensor, whole: Tensor])[];
}

const FIXED: Reading = { kind: 'fixed' };
const MIXED: Reading = { kind: 'mixed' };
/** Their second output is the weight of each target, whatever the scores. */
const CLASS_LOSSES = ['crossEntropyRows', 'nllRows'];

/** Lists the plain numbers by which a function scales. */
export class Factors implements Policy {
  readonly list: Tensor[] = [];

  apply(call: OpCall, next: Perform): Tensor | Tensor[] {
    const i = factorIn(call);
    if (i >= 0) this.list.push(call.operands[i]!);
    return next(call);
  }
}

export class Extrapolation implements Policy {
  /** Tensors on one memory with one `place` have one value, as a tensor and its `detach` do. */
  readonly #readings = new Map<Memory, Map<Geometry | undefined | 'others', Reading>>();
  readonly #byEdge = new Map<unknown, Reading>();
  readonly #held: Tensor[] = [];
  /** Reductions of the target that no op has read. The loss may have read them as numbers. */
  readonly #unused = new Set<Reading>();
  #factorsSeen = 0;

  /** `factors` are those of the whole batch. */
  constructor(
    private readonly sw: Runtime,
    private readonly portion: Portion,
    private readonly factors: Factors | undefined,
  ) {
    for (const [part, whole] of portion.data) this.#set(part, { kind: 'rows', dim: 0, whole: () => whole });
  }

  /** The estimate from a call of the loss. It is `doubtful` if it needs the `factors`, and `mixed` if there is none. */
  of(loss: () => Tensor): Tensor | 'doubtful' | 'mixed' {
    try {
      const value = this.sw.dispatcher.policies.with({ loss: this }, loss);
      const { kind, doubtful, estimate = value } = this.#read(value);
      if (kind === 'mixed' || (this.factors && this.factors.list.length !== this.#factorsSeen)) return 'mixed';
      return doubtful && !this.factors ? 'doubtful' : estimate;
    } finally {
      for (const tensor of this.#held) tensor.holds--;
    }
  }

  apply(call: OpCall, next: Perform): Tensor | Tensor[] {
    const { operands } = call;
    const readings = operands.map((operand) => (operand ? this.#read(operand) : FIXED));
    for (const reading of readings) this.#unused.delete(reading);
    const factor = factorIn(call);
    const wholeFactor = factor < 0 ? undefined : this.factors?.list[this.#factorsSeen++];
    if (wholeFactor && numberOf(wholeFactor) !== numberOf(operands[factor]!))
      readings[factor] = { kind: 'fixed', estimate: wholeFactor };

    const written = call.entry.header.inPlace ? [0] : writtenBy(call);
    const needsInputs = readings.some(({ estimate, whole }) => estimate ?? whole);
    // They are taken before the call, which may write them.
    const inputs = operands.map((operand, i) => {
      const input = readings[i].estimate ?? operand;
      if (!input || !needsInputs || input.spec.scalar) return input;
      return this.#hold(written.includes(i) ? this.#apart(() => input.clone()) : input);
    });
    const before =
      call.entry.header.inPlace && call.entry.primitive!.view ? operands.with(0, operands[0]!.detach()) : operands;
    const result = next(call);
    const outputs = [result].flat();
    const found = this.#apart(() => this.#follow({ ...call, operands: before }, readings, inputs, outputs, next));
    outputs.forEach((output, k) => this.#set(output, found[k], written.length > 0 ? readings[0] : undefined));
    for (const reading of found) if (reading.from === 'batch') this.#unused.add(reading);
    return result;
  }

  #follow(
    call: OpCall,
    readings: readonly Reading[],
    inputs: readonly (Tensor | null)[],
    outputs: readonly Tensor[],
    next: Perform,
  ): Reading[] {
    const [first] = readings;
    const every = (reading: Reading): Reading[] => outputs.map(() => reading);
    const has = (kind: Reading['kind']): boolean => readings.some((reading) => reading.kind === kind);
    if (has('mixed') || (has('rows') && has('total'))) return every(MIXED);
    // Its input may have had rows.
    if (first?.from === 'unseen' && nameOf(call) === 'sum' && outputs[0].requiresGrad) return every(MIXED);
    const isRandom = call.entry.primitive!.draws !== undefined;
    const isData = has('rows') && !isRandom && readings.every(({ kind, whole }) => kind !== 'rows' || whole);
    const wholes = (output: Tensor, dim?: RowDim): Tensor[] =>
      this.#onAllRows(call, readings, inputs, output, dim, next);
    if (first?.kind === 'rows' && isData && reducesRows(call, first.dim!)) {
      try {
        return wholes(outputs[0]).map((estimate) => ({ kind: 'fixed', from: 'batch', estimate: this.#hold(estimate) }));
      } catch {
        return every(MIXED);
      }
    }

    const differs = readings.some(({ estimate }) => estimate);
    if (differs && isRandom) return every(MIXED);
    const again = (): Tensor[] => [next({ ...call, operands: inputs })].flat().map((each) => this.#hold(each));
    if (first?.kind === 'rows' && reducesRows(call, first.dim!)) {
      if (!['sum', 'mean'].includes(nameOf(call))) return every(MIXED);
      const own = differs ? again()[0] : undefined;
      if (nameOf(call) === 'mean') return [{ kind: 'total', estimate: own }];
      const estimate = this.#hold((own ?? outputs[0]).mul(this.portion.all / this.portion.origins.rows));
      return [{ kind: 'total', estimate, grows: true, doubtful: first.doubtful === true }];
    }

    const estimates = differs ? again() : [];
    return outputs.map((output, k): Reading => {
      const estimate = estimates[k];
      if (has('total')) return { ...this.#totalAfter(call, readings), estimate };
      if (!has('rows')) {
        const from = (['unseen', 'batch'] as const).find((each) => readings.some((reading) => reading.from === each));
        // A new tensor may have the micro-batch's length.
        return { kind: 'fixed', estimate, from: readings.length === 0 && output.ndim > 0 ? 'unseen' : from };
      }
      const dims = readings.flatMap(({ kind, dim }, i) =>
        kind === 'rows' ? [rowDimAfter(call, call.operands[i]!, dim!, output)] : [],
      );
      const isOneRow = this.portion.origins.rows === 1 && output.shape[0] === 1 && RESHAPING.includes(nameOf(call));
      const known = new Set(dims.filter((dim) => dim !== 'unknown').map((dim) => (isOneRow && dim ? 0 : dim)));
      if (known.has(undefined) || known.size > 1) return MIXED;
      const [dim = 'unknown'] = known;
      const doubtful = factorIn(call) >= 0 || readings.some((reading) => reading.doubtful);
      if (k === 1 && CLASS_LOSSES.includes(call.entry.name))
        return { kind: 'rows', dim, whole: this.#classWeights(call, readings[1].whole, inputs[2], output) };
      const like = isData ? this.#hold(output.detach()) : undefined;
      return { kind: 'rows', dim, estimate, doubtful, whole: like && ((): Tensor => wholes(like, dim)[k]) };
    });
  }

  #totalAfter(call: OpCall, readings: readonly Reading[]): Reading {
    const name = nameOf(call);
    const totals = readings.filter(({ kind }) => kind === 'total');
    const [grows, doubtful] = [totals.some((each) => each.grows), totals.some((each) => each.doubtful)];
    const positions = readings.flatMap(({ kind }, i) => (kind === 'total' ? i : []));
    if (!isLinearIn(call, positions)) return MIXED;
    if (name !== 'mul' && name !== 'div') return { kind: 'total', grows, doubtful };

    const divides = name === 'div';
    const { from } = readings.find(({ kind }) => kind !== 'total')!;
    if (from === 'batch') return { kind: 'total', grows: !divides && grows, doubtful: !divides && doubtful };
    if (from === 'unseen' && grows) return MIXED;
    const factor = factorIn(call);
    const by = factor < 0 ? NaN : numberOf(call.operands[factor]!);
    const { rows } = this.portion.origins;
    const mayBeRows = by === rows || (!divides && by !== 1 && by % rows === 0);
    const mayBeRead = this.#unused.size > 0 && (divides || by >= 1);
    return { kind: 'total', grows, doubtful: doubtful || (factor >= 0 && (grows || mayBeRows || mayBeRead)) };
  }

  /** A call on the targets, made on those of the whole batch. `like` is an output, with its rows along `dim`. */
  #onAllRows(
    call: OpCall,
    readings: readonly Reading[],
    inputs: readonly (Tensor | null)[],
    like: Tensor,
    dim: RowDim | undefined,
    next: Perform,
  ): Tensor[] {
    const [{ rows }, all] = [this.portion.origins, this.portion.all];
    const operands = readings.map(({ whole }, i) => whole?.() ?? inputs[i]);
    if (call.entry.header.inPlace) operands[0] = operands[0]!.clone();
    let { attrs } = call;
    if (attrs?.shape) {
      const shape = dim === 'unknown' || like.ndim === 0 ? [1, ...like.shape] : like.shape;
      const d = typeof dim === 'number' ? dim : 0;
      attrs = { ...attrs, shape: shape.with(d, (shape[d] * all) / rows) };
    }
    return [next({ ...call, operands, attrs: attrs && { ...attrs, layout: undefined } })].flat();
  }

  #classWeights(call: OpCall, targets: Reading['whole'], weight: Tensor | null, { dtype }: Tensor): Reading['whole'] {
    const { ignoreIndex } = call.entry.parse(call.attrs) as { ignoreIndex: number };
    return (
      targets &&
      ((): Tensor => {
        const target = targets().to('int64');
        const counted = target.ne(ignoreIndex);
        if (!weight) return counted.to(dtype);
        const rows = this.sw.embedding(target.mul(counted), weight.to(dtype).unsqueeze(1));
        return rows.squeeze(-1).mul(counted);
      })
    );
  }

  #read(tensor: Tensor): Reading {
    const places = this.#readings.get(tensor.memory);
    const known = places?.get(tensor.place) ?? places?.get('others') ?? this.#byEdge.get(sourceOfCopy(tensor));
    if (known?.estimate?.requiresGrad && !tensor.requiresGrad)
      return { ...known, estimate: this.#hold(known.estimate.detach()) };
    return known ?? this.#fromModel(tensor);
  }

  #fromModel(tensor: Tensor): Reading {
    const { origins, output } = this.portion;
    const origin = origins.of(tensor);
    if (origin.kind === 'free') return FIXED;
    if (origin.kind === 'summary') return origin.isMean ? { kind: 'total' } : MIXED;
    if (origin.kind === 'rows') {
      const dim = origin.dim === 'unknown' && tensor.shape[0] === origins.rows ? 0 : origin.dim;
      return origin.selected ? MIXED : { kind: 'rows', dim };
    }
    if (isSummed(tensor)) return MIXED;
    const isOutput = tensor.memory === output?.memory && tensor.place === output.place;
    const mayHaveRows = isOutput || (tensor.requiresGrad && tensor.shape[0] === origins.rows);
    const dim = mayHaveRows ? likelyRowDim(tensor, origins.rows) : undefined;
    return dim === undefined ? { kind: 'fixed', from: 'unseen' } : { kind: 'rows', dim };
  }

  /** `before` is what it was, if it has just been written. */
  #set(tensor: Tensor, reading: Reading, before?: Reading): void {
    let places = this.#readings.get(tensor.memory);
    const isSame = before?.kind === reading.kind && !before.whole && !reading.estimate;
    if (before && !isSame && (tensor.place || (places?.size ?? 0) > 1)) {
      const others: Reading = reading.kind === 'rows' && !reading.estimate ? { kind: 'rows', dim: 'unknown' } : MIXED;
      places = new Map([['others', others]]);
    }
    this.#readings.set(tensor.memory, (places ?? new Map()).set(tensor.place, reading));
    const edge = this.sw.tape.edgeOf(tensor);
    if (edge) this.#byEdge.set(edge, reading);
  }

  /** Keeps a tensor from the scopes of composite ops. */
  #hold(tensor: Tensor): Tensor {
    tensor.holds++;
    this.#held.push(tensor);
    return tensor;
  }

  #apart<Result>(body: () => Result): Result {
    return this.sw.dispatcher.policies.with({ loss: undefined }, body);
  }
}
