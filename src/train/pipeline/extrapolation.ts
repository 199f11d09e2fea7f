/**
 * Works out, beside a micro-batch's loss, what that says of the whole batch's. A reduction of the targets alone is taken
 * over all rows, and a sum over the output's rows is scaled up to all rows. For any loss that is linear in such sums and
 * means, the mean of these estimates over the rows is the whole batch's loss. The loss function sees none of this.
 */
import type { Memory } from '../../core/memory.js';
import { writtenBy, type OpCall, type Perform, type Policy } from '../../core/policies.js';
import type { Tensor } from '../../core/tensor.js';
import { ShardwiseError } from '../../errors.js';
import type { Geometry } from '../../layout/geometry.js';
import type { Runtime } from '../../runtime/runtime.js';
import { opsBehind, sourceOfCopy } from '../../tape/lineage.js';
import { reducesRows, rowDimAfter, type RowDim } from './row-dims.js';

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
  /** What made it mixed. */
  readonly fault?: string;
}

/** One micro-batch. */
export interface Portion {
  readonly rows: number;
  /** The rows of the batch. */
  readonly all: number;
  /** The first memory of the step. */
  readonly start: number;
  readonly outputs: readonly (readonly [Tensor, dim: number])[];
  readonly data: readonly (readonly [part: Tensor, whole: Tensor])[];
}

const FIXED: Reading = { kind: 'fixed' };
const LINEAR = ['add', 'sub', 'rsub', 'neg', 'cast', 'clone', 'copy', 'sum', 'mean', 'cat', 'stack', 'nanToNum'];
/** Their second output is the weight of each target, whatever the scores. */
const CLASS_LOSSES = ['crossEntropyRows', 'nllRows'];

const nameOf = ({ entry }: OpCall): string => entry.name.replace(/_$/, '');
const mixed = (fault: string): Reading => ({ kind: 'mixed', fault });

/** The input that is a plain number by which a call scales, or -1. */
function factorIn(call: OpCall): number {
  return ['mul', 'div'].includes(nameOf(call)) ? call.operands.findIndex((operand) => operand?.spec.scalar) : -1;
}

const numberOf = ({ locals }: Tensor): number => Number(locals[0].item());

export function unknownWeights(problem: string, cause?: unknown): ShardwiseError {
  return new ShardwiseError(
    'INVALID_ARGUMENT',
    `the micro-batches' losses cannot be joined into the batch's: loss ${problem}. Make it of sums and means over the rows, or pass count to weight each micro-batch.`,
    { op: 'accumulate', cause },
  );
}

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
  #factorsSeen = 0;

  /** `factors` are those of the whole batch. */
  constructor(
    private readonly sw: Runtime,
    private readonly portion: Portion,
    private readonly factors: Factors | undefined,
  ) {
    for (const [output, dim] of portion.outputs) this.#set(output, { kind: 'rows', dim });
    for (const [part, whole] of portion.data) this.#set(part, { kind: 'rows', dim: 0, whole: () => whole });
  }

  /** The estimate from a call of the loss, or undefined if it needs the `factors` and has none. */
  of(loss: () => Tensor): Tensor | undefined {
    try {
      const value = this.sw.dispatcher.policies.with({ loss: this }, loss);
      const { kind, from, fault, doubtful, estimate = value } = this.#read(value);
      if (kind === 'mixed') throw unknownWeights(fault!);
      if (from === 'unseen' && opsBehind(value).includes('sum'))
        throw unknownWeights('gets a sum from the model, and cannot see what that is divided by');
      if (this.factors && this.factors.list.length !== this.#factorsSeen)
        throw unknownWeights('makes other calls on the whole target');
      return doubtful && !this.factors ? undefined : estimate;
    } finally {
      for (const tensor of this.#held) tensor.holds--;
    }
  }

  apply(call: OpCall, next: Perform): Tensor | Tensor[] {
    const { operands } = call;
    const readings = operands.map((operand) => (operand ? this.#read(operand) : FIXED));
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
    if (has('mixed')) return every(readings.find(({ kind }) => kind === 'mixed')!);
    if (has('rows') && has('total'))
      return every(mixed(`brings a total of the rows back to each row, in ${nameOf(call)}`));
    const isRandom = call.entry.primitive!.draws !== undefined;
    const isData = has('rows') && !isRandom && readings.every(({ kind, whole }) => kind !== 'rows' || whole);
    const wholes = (output: Tensor, dim?: RowDim): Tensor[] =>
      this.#onAllRows(call, readings, inputs, output, dim, next);
    if (first?.kind === 'rows' && isData && reducesRows(call, first.dim!)) {
      try {
        return wholes(outputs[0]).map((estimate) => ({ kind: 'fixed', from: 'batch', estimate: this.#hold(estimate) }));
      } catch {
        return every(mixed(`takes a ${nameOf(call)} of the target that cannot be taken of the whole target`));
      }
    }

    const differs = readings.some(({ estimate }) => estimate);
    if (differs && isRandom) return every(mixed(`draws by a total of the rows, in ${nameOf(call)}`));
    const again = (): Tensor[] => [next({ ...call, operands: inputs })].flat().map((each) => this.#hold(each));
    if (first?.kind === 'rows' && reducesRows(call, first.dim!)) {
      if (!['sum', 'mean'].includes(nameOf(call))) return every(mixed(`takes the ${nameOf(call)} of the rows`));
      const own = differs ? again()[0] : undefined;
      if (nameOf(call) === 'mean') return [{ kind: 'total', estimate: own }];
      const estimate = this.#hold((own ?? outputs[0]).mul(this.portion.all / this.portion.rows));
      return [{ kind: 'total', estimate, grows: true, doubtful: first.doubtful === true }];
    }

    const estimates = differs ? again() : [];
    return outputs.map((output, k): Reading => {
      const estimate = estimates[k];
      if (has('total')) return { ...this.#totalAfter(call, readings), estimate };
      if (!has('rows')) {
        const from = (['unseen', 'batch'] as const).find((each) => readings.some((reading) => reading.from === each));
        return { kind: 'fixed', estimate, from };
      }
      const dims = readings.flatMap(({ kind, dim }, i) =>
        kind === 'rows' ? [rowDimAfter(call, call.operands[i]!, dim!, output)] : [],
      );
      const known = new Set(dims.filter((dim) => dim !== 'unknown'));
      if (known.has(undefined) || known.size > 1) return mixed(`mixes or selects rows, in ${nameOf(call)}`);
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
    const isLinear =
      LINEAR.includes(name) || call.entry.primitive!.view || (name === 'where' && readings[0].kind !== 'total');
    if (isLinear) return { kind: 'total', grows, doubtful };
    const divides = name === 'div' && readings[0].kind === 'total' && !call.attrs?.roundingMode;
    if (totals.length > 1 || !(name === 'mul' || divides))
      return mixed(`puts a total of the output's rows through ${name}, which is not linear`);

    const { from } = readings.find(({ kind }) => kind !== 'total')!;
    if (from === 'batch') return { kind: 'total', grows: !divides && grows, doubtful: !divides && doubtful };
    if (from === 'unseen' && grows) return mixed('scales a sum by a tensor that it did not compute from the target');
    const factor = factorIn(call);
    const by = factor < 0 ? NaN : numberOf(call.operands[factor]!);
    const mayBeRows = !divides && by !== 1 && by % this.portion.rows === 0;
    return { kind: 'total', grows, doubtful: doubtful || (factor >= 0 && (grows || mayBeRows)) };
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
    const { rows, all } = this.portion;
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
    if (known) return known;
    if (tensor.spec.scalar || tensor.memory.base.serial < this.portion.start) return FIXED;
    // A side output of the model.
    if (tensor.requiresGrad && tensor.spec.shape[0] === this.portion.rows) return { kind: 'rows', dim: 0 };
    return { kind: 'fixed', from: 'unseen' };
  }

  /** `before` is what it was, if it has just been written. */
  #set(tensor: Tensor, reading: Reading, before?: Reading): void {
    let places = this.#readings.get(tensor.memory);
    const isSame = before?.kind === reading.kind && !before.whole && !reading.estimate;
    if (before && !isSame && (tensor.place || (places?.size ?? 0) > 1)) {
      const others: Reading =
        reading.kind === 'rows' && !reading.estimate
          ? { kind: 'rows', dim: 'unknown' }
          : mixed('writes a total through a view');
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
