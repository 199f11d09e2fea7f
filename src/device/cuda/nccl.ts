/** Links the GPUs of a job by NCCL, if each process has its own and a trial exchange succeeds. */
import { range } from '../../layout/shape.js';
import type { Peers } from '../backend.js';
import { failure, loadCuda, type DeviceMessage } from './addon.js';
import type { Gpu } from './gpu.js';
import { findLibrary } from './libraries.js';

const TRIAL_SECONDS = 60;
const POLL_MILLISECONDS = 5;
/** Odd, so that the messages of the trial are not aligned. */
const TRIAL_BYTES = 65_537;
/** The trial reaches all the ranks that are this near, as those of a host are, and a few of the others. */
const NEAR = 8;
const [WAITING, DONE] = ['waiting', 'done'];

/** One process's end of a communicator of the whole job. */
export class Nccl {
  /** By the GPUs of all the processes, so that every process finds an entry or none does. */
  static readonly #tried = new Map<string, Nccl | string>();

  readonly #addon = loadCuda();
  #handle: number | undefined;
  #trialMemory: number | undefined;

  private constructor(private readonly gpu: Gpu) {}

  /** Every process calls it. All get a communicator, or all get the same reason why not. */
  static join(gpu: Gpu, peers: Peers): Nccl | string {
    const uuids = peers.tell(gpu.uuid);
    const key = uuids.join();
    if (!Nccl.#tried.has(key)) Nccl.#tried.set(key, sharing(uuids) ?? absence(peers) ?? new Nccl(gpu).#prove(peers));
    return Nccl.#tried.get(key)!;
  }

  /** Returns once the exchange is on the GPU's stream. The process ends if it then fails, or stalls for `timeout`. */
  exchange(sends: readonly DeviceMessage[], receives: readonly DeviceMessage[], timeout: number): void {
    try {
      this.#addon.exchange(this.#handle!, sends, receives);
      this.#addon.watch(this.#handle!, timeout);
    } catch (error) {
      throw failure(error, `an exchange by NCCL on GPU ${this.gpu.ordinal}`);
    }
  }

  /** Also stops the exchanges that are under way. */
  close(): void {
    if (this.#handle !== undefined) this.#addon.abort(this.#handle);
    this.#handle = undefined;
  }

  #prove(peers: Peers): Nccl | string {
    let id = '';
    const draw = (): boolean => {
      if (peers.rank === 0) id = Buffer.from(this.#addon.uniqueId()).toString('hex');
      return true;
    };
    let problem = together(peers, draw);
    if (problem === undefined) {
      const trial = this.#trial(Buffer.from(peers.tell(id)[0], 'hex'), peers);
      problem = together(peers, () => trial.next().done!);
    }
    // Freeing waits for the stream, which an exchange that has stalled would hold.
    if (problem !== undefined) this.close();
    if (this.#trialMemory !== undefined) this.gpu.free(this.#trialMemory);
    if (problem === undefined) return this;

    const reason = `the trial of NCCL failed on ${problem}`;
    const advice = 'Bytes move through the host instead, which is slower. Set NCCL_DEBUG=WARN to learn more';
    if (peers.rank === 0) process.stderr.write(`shardwise: ${reason}. ${advice}.\n`);
    return reason;
  }

  /** Yields wherever it would wait for another process. */
  *#trial(id: Uint8Array, { rank, size }: Peers): Generator<void, void> {
    const { gpu } = this;
    const distances = range(size).filter((d) => d > 0 && (d <= NEAR || (d & (d - 1)) === 0));
    const half = distances.length * TRIAL_BYTES;
    const start = (this.#trialMemory = gpu.allocate(2 * half));
    if (start === undefined) throw new Error('the GPU is out of memory');
    const messages = (first: number, direction: number): DeviceMessage[] =>
      distances.map((d, i) => ({
        peer: (rank + size + direction * d) % size,
        address: first + i * TRIAL_BYTES,
        bytes: TRIAL_BYTES,
      }));
    const [sends, receives] = [messages(start, 1), messages(start + half, -1)];
    for (const { peer, address } of sends) gpu.upload(address, letter(rank, peer));
    gpu.fill(start + half, 0, half);

    const handle = (this.#handle = this.#addon.connect(gpu.ordinal, id, rank, size));
    while (!this.#addon.ready(handle)) yield;
    this.#addon.exchange(handle, sends, receives);
    while (!this.#addon.ready(handle) || !gpu.idle()) yield;

    const received = Buffer.alloc(TRIAL_BYTES);
    for (const { peer, address } of receives) {
      gpu.download(address, received);
      if (!received.equals(letter(peer, rank))) throw new Error(`the bytes from rank ${peer} arrived changed`);
    }
  }
}

function sharing(uuids: readonly string[]): string | undefined {
  if (uuids.length === 1) return 'the job has one process';
  const second = uuids.findIndex((uuid, rank) => uuids.indexOf(uuid) < rank);
  return second < 0 ? undefined : `ranks ${uuids.indexOf(uuids[second])} and ${second} share a GPU`;
}

function absence(peers: Peers): string | undefined {
  const library = findLibrary('nccl');
  const reasons = peers.tell('reason' in library ? library.reason : '');
  const rank = reasons.findIndex(Boolean);
  return rank < 0 ? undefined : `on rank ${rank}, ${reasons[rank]}`;
}

/**
 * Calls `advance` until it has returned true in every process, or gives the problem of the first that has one. They
 * compare notes after each call, so none goes on waiting for one that has given up.
 */
function together(peers: Peers, advance: () => boolean): string | undefined {
  const seconds = Math.min(TRIAL_SECONDS, peers.timeout);
  const deadline = performance.now() + 1000 * seconds;
  for (;;) {
    let state: string;
    try {
      state = advance() ? DONE : performance.now() < deadline ? WAITING : `it did not end within ${seconds} s`;
    } catch (error) {
      state = (error as Error).message.trimEnd();
    }
    const states = peers.tell(state);
    const rank = states.findIndex((each) => each !== DONE && each !== WAITING);
    if (rank >= 0) return `rank ${rank}: ${states[rank]}`;
    if (!states.includes(WAITING)) return undefined;
    Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, POLL_MILLISECONDS);
  }
}

/** Differs by sender, receiver and position. */
function letter(from: number, to: number): Uint8Array {
  const seed = 31 * from + 7919 * to;
  return new Uint8Array(TRIAL_BYTES).map((_, i) => Math.imul(seed + i, 0x9e3779b1) >>> 24);
}
