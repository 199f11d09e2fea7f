/** A gathered parameter that holds memory only while its layer runs, forward or backward. */
import { Memory, type Supply } from '../../core/memory.js';
import { Tensor } from '../../core/tensor.js';
import { LocalArray } from '../../device/array.js';
import { Window } from '../../device/device.js';
import type { Spec } from '../../layout/spec.js';
import { tapeOf } from '../../tape/requests.js';

const OP = 'fullySharded';

export class Gathered implements Supply {
  /** A tracked copy of the parameter: a write to that outdates it, and so stops a backward pass that needs it. */
  readonly tensor: Tensor;
  readonly #source: Tensor;
  readonly #windows: Window[];
  #present = true;
  #savers = 0;

  constructor(parameter: Tensor, spec: Spec) {
    const { home, memory } = parameter;
    this.#source = parameter.detach();
    this.#source.holds++;
    const blocks = this.#gather(spec);
    this.#windows = blocks.map(({ storage }) => new Window(storage.device, storage.byteLength));
    this.#show(blocks);
    const shards = blocks.map(
      ({ dtype, shape, strides }, i) => new LocalArray(this.#windows[i], dtype, shape, strides, 0),
    );
    this.tensor = Tensor.owning(home, spec, shards, { memory, op: OP });
    this.tensor.memory.supply = this;
    tapeOf(parameter).follow(parameter, this.tensor);
  }

  load(): void {
    if (!this.#present) this.#show(this.#gather(this.tensor.spec));
  }

  saved(change: 1 | -1): void {
    this.#savers += change;
    if (this.#savers === 0) this.free();
  }

  /** Until the next read, which gathers it again. */
  free(): void {
    this.#show(undefined);
  }

  #gather(spec: Spec): readonly LocalArray[] {
    const { home, locals, spec: from } = this.#source.ready();
    const { mover } = home;
    return mover.lockstep.about(this.#source.fingerprintIn(OP), () =>
      new Memory(spec, []).claim(mover.copy(OP, locals, from, spec), mover.devicesOf(spec.mesh)),
    );
  }

  #show(blocks: readonly LocalArray[] | undefined): void {
    this.#windows.forEach((window, i) => window.show(blocks?.[i].storage));
    this.#present = blocks !== undefined;
  }
}
