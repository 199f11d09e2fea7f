/** A gathered parameter that holds memory only while its layer runs, forward or backward. */
import { claim, type Supply } from '../../core/memory.js';
import { Tensor } from '../../core/tensor.js';
import type { Spec } from '../../layout/spec.js';
import { LocalArray } from '../../local/array.js';
import { Storage } from '../../local/device.js';

const OP = 'fullySharded';
const NO_BYTES = new ArrayBuffer(0);

/** Shows one block after another, so that the views which the tape keeps of it pin none. */
class Window extends Storage {
  #block: Storage | undefined;

  show(block: Storage | undefined): void {
    if (this.#block) this.device.release(this.#block);
    this.#block = block;
    Object.assign(this, { buffer: block?.buffer ?? NO_BYTES, byteOffset: block?.byteOffset ?? 0 });
  }
}

export class Gathered implements Supply {
  /** A tracked copy of the parameter: a write to that outdates it, and so stops a backward pass that needs it. */
  readonly tensor: Tensor;
  readonly #source: Tensor;
  readonly #windows: Window[];
  #present = true;
  #savers = 0;

  constructor(parameter: Tensor, spec: Spec) {
    const { dispatcher, memory } = parameter;
    this.#source = parameter.detach();
    const blocks = this.#gather(spec);
    this.#windows = blocks.map(({ storage }) => new Window(storage.device, NO_BYTES, 0, storage.byteLength));
    this.#show(blocks);
    const shards = blocks.map(
      ({ dtype, shape, strides }, i) => new LocalArray(this.#windows[i], dtype, shape, strides, 0),
    );
    this.tensor = Tensor.owning(dispatcher, spec, shards, { memory, op: OP });
    this.tensor.memory.supply = this;
    dispatcher.tape.follow(parameter, this.tensor);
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

  #gather(spec: Spec): LocalArray[] {
    const source = this.#source.ready();
    return claim(source.dispatcher.mover.copy(OP, source.locals, source.spec, spec));
  }

  #show(blocks: readonly LocalArray[] | undefined): void {
    this.#windows.forEach((window, i) => window.show(blocks?.[i].storage));
    this.#present = blocks !== undefined;
  }
}
