import type { ServiceIdentifier } from 'inversify';
import type { Transport } from '../collectives/transport.js';
import type { Dispatcher } from '../core/dispatcher.js';
import type { AnyOp } from '../core/op.js';
import type { Registry } from '../core/registry.js';
import type { Tracer } from '../core/tracer.js';
import type { Device } from '../device/device.js';

function token<T>(name: string): ServiceIdentifier<T> {
  return Symbol.for(`shardwise.${name}`);
}

/** What the container binds. Rebind any of them in `createRuntime({ configure })`. */
export const TOKENS = {
  transport: token<Transport>('transport'),
  device: token<Device>('device'),
  tracer: token<Tracer>('tracer'),
  registry: token<Registry>('registry'),
  dispatcher: token<Dispatcher>('dispatcher'),
  /** Bound once per op. */
  plugin: token<AnyOp>('plugin'),
} as const;
