import { LocalArray } from '../device/array.js';
import { itemSize } from '../dtype.js';
import { ShardwiseError } from '../errors.js';
import { defaultCuts, lengthsOf } from '../layout/cuts.js';
import { contiguousStrides } from '../layout/geometry.js';
import type { ReduceOp } from '../layout/layout.js';
import { empty } from '../local/create.js';
import { combine } from '../local/reduce.js';
import { describeRequest, headerOf } from './agreement.js';
import { MpiJob, WORLD } from './mpi-job.js';
import type { Message, Request, Round, Transport } from './transport.js';

/** Up to this many bytes in all, an all-reduce gathers every term: one step instead of two. */
const GATHERED_REDUCE_BYTES = 32768;

/**
 * One rank per process. MPI only moves bytes here and the kernels do the arithmetic, in member order. That covers the
 * dtypes and the NaN rule that MPI's own reductions lack, and gives every replica the bits of the embedded transport.
 */
export class MpiTransport implements Transport {
  readonly name: string = 'mpi';
  readonly process: number;
  readonly processes: number;
  readonly place: number;
  readonly cores: number;
  readonly memory: number;
  readonly #job: MpiJob;

  /** `timeout` is the seconds that a rank waits for the others in a collective. */
  constructor(private readonly timeout: number) {
    this.#job = MpiJob.join(timeout);
    ({
      rank: this.process,
      size: this.processes,
      place: this.place,
      cores: this.cores,
      memory: this.memory,
    } = this.#job);
  }

  ranksOf(size: number): readonly number[] {
    if (size === this.processes) return [this.process];
    throw new ShardwiseError(
      'MESH_MISMATCH',
      `the mesh has ${size} ranks, but the job has ${this.processes} processes. Start it with "mpirun -n ${size}", or change the mesh.`,
    );
  }

  exchange(round: Round): number {
    const { among } = round;
    const [request] = round.requests;
    const doing = (): string => `${describeRequest(request)} in ${round.op} (step ${round.sequence})`;
    this.#job.waitAtMost(this.timeout);
    const bytes = this.#job.agree(headerOf(round, request, among?.length ?? this.processes), doing, among);
    try {
      this.#serve(among ? renumbered(request, among) : request);
    } catch (error) {
      if (this.processes === 1) throw error;
      this.#job.abandon(error, doing());
    }
    return bytes;
  }

  fail(error: unknown): never {
    if (this.processes === 1) throw error;
    return this.#job.abort(error);
  }

  #serve({ collective, members }: Request): void {
    switch (collective.kind) {
      case 'allReduce':
        return this.#allReduce(members, collective.op, collective.input, collective.output);
      case 'reduceScatter':
        return this.#reduceScatter(members, collective.op, collective.inputs, collective.output);
      case 'allGather':
        return this.#allGather(members, collective.input, collective.outputs);
      case 'broadcast':
        return this.#broadcast(members, collective.root, collective.array);
      case 'barrier':
        return; // The header has just been through every rank.
      default:
        return this.#transfer(collective.sends, collective.receives);
    }
  }

  #allReduce(members: readonly number[], op: ReduceOp, input: LocalArray, output: LocalArray): void {
    if (input.size * itemSize(input.dtype) * members.length <= GATHERED_REDUCE_BYTES) {
      const terms = packed(members.map(() => input));
      this.#gatherPacked(members, input, terms);
      combine(op, terms, output);
      return;
    }
    const cuts = defaultCuts(input.size, members.length);
    const slices = (array: LocalArray): LocalArray[] => {
      const flat = array.reshape([array.size]);
      return lengthsOf(cuts).map((length, i) => flat.narrow(0, cuts[i], length));
    };
    const result = landingFor(output);
    const parts = slices(result);
    const own = parts[members.indexOf(this.process)];
    this.#reduceScatter(members, op, slices(input), own);
    this.#allGather(members, own, parts);
    if (result !== output) output.assign(result);
  }

  #reduceScatter(members: readonly number[], op: ReduceOp, inputs: readonly LocalArray[], output: LocalArray): void {
    const index = members.indexOf(this.process);
    // One of the first two terms may arrive in the output itself, which saves a buffer.
    const terms = members.map((_, i) =>
      i === index ? inputs[i] : i === (index === 0 ? 1 : 0) ? output : empty(output.device, output.shape, output.dtype),
    );
    const toOthers = (arrays: readonly LocalArray[]): Message[] =>
      members.map((peer, i) => ({ peer, array: arrays[i] })).toSpliced(index, 1);
    this.#transfer(toOthers(inputs), toOthers(terms));
    combine(op, terms, output);
    for (const term of terms) if (term !== output && term !== inputs[index]) term.device.release(term.storage);
  }

  #allGather(members: readonly number[], input: LocalArray, outputs: readonly LocalArray[]): void {
    const inPlace = outputs.every(
      (array, i) =>
        array.isContiguous &&
        (i === 0 ||
          (array.storage === outputs[0].storage && array.offset === outputs[i - 1].offset + outputs[i - 1].size)),
    );
    if (inPlace) return this.#gatherPacked(members, input, outputs);
    const parts = packed(outputs);
    this.#gatherPacked(members, input, parts);
    outputs.forEach((output, i) => output.assign(parts[i]));
    input.device.release(parts[0].storage);
  }

  /** Gathers into parts that lie end to end. */
  #gatherPacked(members: readonly number[], input: LocalArray, parts: readonly LocalArray[]): void {
    const own = parts[members.indexOf(this.process)];
    if (own !== input) own.assign(input);
    const { storage, offset, dtype } = parts[0];
    const sizes = new Array<number>(parts.length);
    let total = 0;
    for (let i = 0; i < parts.length; i++) total += sizes[i] = parts[i].size * itemSize(dtype);
    if (total === 0) return;
    const all = new LocalArray(storage, 'uint8', [total], [1], offset * itemSize(dtype)).bytes();
    this.#job.addon.allGather(this.#job.communicator(members), all, sizes);
  }

  #broadcast(members: readonly number[], root: number, array: LocalArray): void {
    const isRoot = members[root] === this.process;
    const message = isRoot ? array.contiguous() : landingFor(array);
    this.#job.addon.broadcast(this.#job.communicator(members), message.bytes(), root);
    if (!isRoot && message !== array) array.assign(message);
  }

  #transfer(sends: readonly Message[], receives: readonly Message[]): void {
    const outgoing = sends.map(({ array }) => array.contiguous());
    const incoming = receives.map(({ array }) => landingFor(array));
    const listed = (messages: readonly Message[], arrays: readonly LocalArray[]): (number | Uint8Array)[] => {
      const list: (number | Uint8Array)[] = [];
      messages.forEach(({ peer }, i) => list.push(peer, arrays[i].bytes()));
      return list;
    };
    this.#job.addon.transfer(WORLD, listed(sends, outgoing), listed(receives, incoming));
    outgoing.forEach((array, i) => array === sends[i].array || array.device.release(array.storage));
    incoming.forEach((array, i) => {
      if (array === receives[i].array) return;
      receives[i].array.assign(array);
      array.device.release(array.storage);
    });
  }
}

/** A request of a sub-mesh, with its ranks numbered as processes. */
function renumbered(request: Request, among: readonly number[]): Request {
  const { collective, rank, members } = request;
  const addressed = (messages: readonly Message[]): Message[] =>
    messages.map(({ peer, array }) => ({ peer: among[peer], array }));
  return {
    ...request,
    rank: among[rank],
    members: members.map((member) => among[member]),
    collective:
      'sends' in collective
        ? { ...collective, sends: addressed(collective.sends), receives: addressed(collective.receives) }
        : collective,
  };
}

/** Where to receive into: the array itself if it is contiguous. */
function landingFor(array: LocalArray): LocalArray {
  return array.isContiguous ? array : empty(array.device, array.shape, array.dtype);
}

/** New arrays shaped like the given ones, end to end in one storage. */
function packed(arrays: readonly LocalArray[]): LocalArray[] {
  const { device, dtype } = arrays[0];
  const storage = device.allocate(arrays.reduce((sum, { size }) => sum + size, 0) * itemSize(dtype));
  let end = 0;
  return arrays.map(
    ({ shape, size }) => new LocalArray(storage, dtype, shape, contiguousStrides(shape), (end += size) - size),
  );
}
