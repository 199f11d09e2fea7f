import type { ServiceIdentifier } from 'inversify';
import type { Transport } from '../collectives/transport.js';
import type { Device } from '../local/device.js';
import type { Dispatcher } from './dispatcher.js';
import type { Library } from './loading/modules.js';
import type { AnyOp } from './op.js';
import type { Registry } from './registry.js';
import type { Tracer } from './tracer.js';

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

/** What the parts of a runtime need to know of its options. */
export interface Settings {
  readonly strict: boolean;
  readonly exact: boolean;
  readonly debug: boolean;
  readonly seed: number | bigint | undefined;
}

export const LIBRARY: ServiceIdentifier<Library> = token('library');

export const SETTINGS: ServiceIdentifier<Settings> = token('settings');
