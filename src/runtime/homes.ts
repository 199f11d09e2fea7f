import type { Dispatcher } from '../core/dispatcher.js';
import type { Mover } from '../core/mover.js';
import type { Home } from '../core/tensor.js';
import type { Device } from '../device/device.js';
import type { DeviceName } from '../device/open.js';

/** What a runtime's homes are made from. */
export interface HomeParts extends Pick<Home, 'gradients' | 'generator' | 'scopes'> {
  readonly dispatcher: Dispatcher;
  open(name: DeviceName): Device;
  moverOn(device: Device): Mover;
}

/** A runtime's home on each device that it has used. */
export class Homes {
  /** Where tensors are made. */
  readonly first: Home;
  readonly #homes = new Map<string, Home>();

  constructor(
    device: Device,
    private readonly parts: HomeParts,
  ) {
    this.first = this.#settleOn(device);
  }

  get devices(): Device[] {
    return Array.from(this.#homes.values(), ({ device }) => device);
  }

  #settleOn(device: Device): Home {
    const { dispatcher, gradients, generator, scopes, open, moverOn } = this.parts;
    const home: Home = {
      runtime: this,
      device,
      mover: moverOn(device),
      gradients,
      generator,
      scopes,
      call: ((name, inputs, attrs) => dispatcher.call(home, name, inputs, attrs)) as Home['call'],
      on: (name) => this.#homes.get(name) ?? this.#settleOn(open(name)),
    };
    this.#homes.set(device.name, home);
    return home;
  }
}
