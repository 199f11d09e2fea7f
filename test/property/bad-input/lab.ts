import { inspect } from 'node:util';
import { Tensor } from '../../../src/core/tensor.js';
import type { Block } from '../../../src/device/backend.js';
import { CpuBackend } from '../../../src/device/cpu/backend.js';
import { createRuntime, EmbeddedTransport, ShardwiseError, TOKENS, type Runtime } from '../../../src/index.js';
import { RankFailure } from '../../../src/testing/lab.js';
import { deviceOn } from '../../simd.js';

/** On so small a host, a length of 2^31 is refused as 2^40 is on a real one, and no case takes long or much memory. */
const HOST_BYTES = 2 ** 20;

class SmallHost extends EmbeddedTransport {
  override readonly memory = HOST_BYTES;

  override fail(error: unknown): never {
    throw error instanceof RankFailure ? error : new RankFailure(`a rank failed: ${error}`, { cause: error });
  }
}

class SmallBackend extends CpuBackend {
  override allocate(block: Block) {
    const bytes = block.byteLength;
    if (bytes <= 64 * HOST_BYTES) return super.allocate(block);
    throw new ShardwiseError('TOO_LARGE', `there is no memory for ${bytes} more bytes.`);
  }
}

export function smallRuntime(): Runtime {
  return createRuntime({
    seed: 0,
    configure(container) {
      container.rebind(TOKENS.device).toConstantValue(deviceOn(new SmallBackend(1)));
      container.rebind(TOKENS.transport).toConstantValue(new SmallHost());
    },
  });
}

/** One call, with its arguments made already. */
export interface Attempt {
  readonly describe: () => string;
  readonly run: () => unknown;
  /** Codes that are an answer here, although they are a fault of the library elsewhere. */
  readonly allows?: readonly string[];
}

export function describeCall(name: string, args: readonly unknown[]): string {
  const describe = (value: unknown): string =>
    value instanceof Tensor
      ? `${value.disposed ? 'disposed ' : ''}${value.spec}`
      : Array.isArray(value) && value.length < 20 && value.some((item) => item instanceof Tensor)
        ? `[${value.map(describe).join(', ')}]`
        : inspect(value, { depth: 2, maxArrayLength: 20, breakLength: Infinity });
  return `${name}(${args.map(describe).join(', ')})`;
}

/** What is wrong with the way that a call ends, if anything. A result must be readable, too. */
export function faultOf({ run, allows = [] }: Attempt): string | undefined {
  try {
    const result = run();
    for (const item of Array.isArray(result) ? result.slice(0, 4) : [result]) {
      if (item instanceof Tensor && item.data().length !== item.numel()) return 'the data does not fit the shape';
    }
    return undefined;
  } catch (error) {
    const refused =
      error instanceof ShardwiseError &&
      (allows.includes(error.code) || !/^(KERNEL|PLUGIN_CONTRACT)$/.test(error.code));
    return refused ? undefined : String(((error as Error).cause as Error)?.stack ?? (error as Error).stack);
  }
}
