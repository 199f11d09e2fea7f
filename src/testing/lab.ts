import { EmbeddedTransport } from '../collectives/embedded.js';
import type { Dispatcher } from '../core/dispatcher.js';
import type { AnyOp } from '../core/op.js';
import { TOKENS } from '../core/tokens.js';
import { createRuntime } from '../index.js';
import { CpuDevice } from '../local/cpu.js';
import type { Storage } from '../local/device.js';

/** An error from one rank's own code, which under MPI would end the job. */
export class RankFailure extends Error {}

class WatchfulTransport extends EmbeddedTransport {
  override fail(error: unknown): never {
    throw error instanceof RankFailure ? error : new RankFailure('a rank failed', { cause: error });
  }
}

/** Fills new memory with one pattern, so that an element that was never written shows, and shows the same each time. */
class MarkingDevice extends CpuDevice {
  override allocate(bytes: number): Storage {
    const storage = super.allocate(bytes);
    new Uint8Array(storage.buffer, storage.byteOffset, bytes).fill(1);
    return storage;
  }
}

/** A runtime to check ops in. Each of `ops` replaces a built-in one of its name. */
export function createLab(ops: readonly AnyOp[], transport: 'embedded' | 'mpi', exact: boolean = false): Dispatcher {
  const sw = createRuntime({
    transport,
    exact,
    seed: 0,
    configure(container): void {
      container.rebind(TOKENS.device).toConstantValue(new MarkingDevice(1));
      if (transport === 'embedded') container.rebind(TOKENS.transport).toConstantValue(new WatchfulTransport());
    },
  });
  for (const op of ops) sw.register(op, { override: true });
  return sw.dispatcher;
}
