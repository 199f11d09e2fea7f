/** Keeps the value that a tensor has now. It copies only if that is about to be overwritten. */
import { LocalArray } from '../device/array.js';
import { keepingStorages } from '../device/temporaries.js';
import { Memory } from './memory.js';
import type { Operands } from './operands.js';
import type { Step } from './step.js';
import { Tensor } from './tensor.js';

/** The snapshots of one version of a memory. It does not lead to them, so those that are dropped can be collected. */
interface Watch {
  readonly version: number;
  snapshots: number;
  saved?: readonly LocalArray[];
}

const watches = new WeakMap<Memory, Watch>();

/** Copies the memories that a call is about to write, if a snapshot needs them. */
export function beforeWrites({ written }: Step, operands: Operands): void {
  for (let k = 0; k < written.length; k++) {
    const { memory } = operands[written[k]]!;
    const watch = watches.get(memory);
    if (watch) save(watch, memory);
  }
}

function save(watch: Watch, memory: Memory): void {
  watches.delete(memory);
  if (watch.snapshots > 0 && watch.version === memory.version)
    watch.saved = keepingStorages(() => memory.arrays.map((array) => array.clone()));
}

export class Snapshot {
  readonly #tensor: Tensor;
  readonly #version: number;
  readonly #fingerprint: number;
  readonly #watch: Watch | undefined;

  constructor(tensor: Tensor) {
    const { memory } = (this.#tensor = tensor.detach());
    const version = (this.#version = memory.base.version);
    this.#fingerprint = memory.fingerprint;
    this.#tensor.holds++;
    memory.supply?.saved?.(1);
    // A tracked copy is never written.
    if (memory.origin) return;
    if (watches.get(memory)?.version !== version) watches.set(memory, { version, snapshots: 0 });
    this.#watch = watches.get(memory)!;
    this.#watch.snapshots++;
  }

  /** A tensor with that value, which must not be written; or undefined if the value is lost. */
  read(): Tensor | undefined {
    const { home, memory, spec, locals, place } = this.#tensor;
    if (memory.base.version === this.#version) return this.#tensor.detach();
    const saved = this.#watch?.saved;
    if (spec.partial || (memory.origin ? memory.supply : !saved)) return undefined;
    const origin = memory.origin ? { memory: new Memory(spec, []), op: memory.origin } : undefined;
    const shards = locals.map(
      ({ storage, dtype, shape, strides, offset }, i) =>
        new LocalArray(saved?.[i].storage ?? storage, dtype, shape, strides, offset),
    );
    const copy = Object.assign(new Memory(spec, [], origin), { fingerprint: this.#fingerprint });
    return new Tensor(home, copy, spec, shards, place);
  }

  release(): void {
    if (this.#watch) this.#watch.snapshots--;
    this.#tensor.memory.supply?.saved?.(-1);
    this.#tensor.holds = 0;
    this.#tensor.dispose();
  }
}
