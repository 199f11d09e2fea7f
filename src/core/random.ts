import { getRandomValues } from 'node:crypto';
import { Member } from '../collectives/member.js';
import { ShardwiseError, show } from '../errors.js';
import { Mesh } from '../layout/mesh.js';
import type { Device } from '../local/device.js';
import type { Lockstep } from './lockstep.js';

/** A place in a Philox stream: its key, and how many 32-bit words come before. */
export interface RandomState {
  readonly seed: bigint;
  /** A multiple of 4. */
  readonly offset: bigint;
}

/** A stream of random numbers that is the same on every mesh. Make one with `sw.generator`. */
export class RandomGenerator {
  #state: RandomState;

  /** @internal */
  constructor(seed: unknown) {
    this.#state = { seed: checkSeed(seed), offset: 0n };
  }

  /** @internal Takes the next `words` of the stream, and returns where they start. */
  take(words: number): RandomState {
    const { seed, offset } = this.#state;
    this.#state = { seed, offset: BigInt.asUintN(64, offset + BigInt(Math.ceil(words / 4)) * 4n) };
    return { seed, offset };
  }
}

/** Any signed or unsigned 64-bit integer, as unsigned. */
function checkSeed(seed: unknown): bigint {
  const whole = typeof seed === 'bigint' ? seed : Number.isSafeInteger(seed) ? BigInt(seed as number) : undefined;
  if (whole !== undefined && whole >= -(2n ** 63n) && whole < 2n ** 64n) return BigInt.asUintN(64, whole);
  throw new ShardwiseError(
    'INVALID_ARGUMENT',
    `seed is ${show(seed)}. Pass a whole number, or a bigint of up to 64 bits.`,
  );
}

/** A new seed from the leader's entropy, the same in every process. */
export function agreeOnSeed(lockstep: Lockstep, device: Device): bigint {
  const { process, processes } = lockstep.transport;
  let words: readonly number[] = [...getRandomValues(new Uint32Array(2))];
  if (processes > 1) {
    const mesh = Mesh.of({ process: processes });
    const program = new Member(mesh, process, device).tell(words, mesh.axes);
    words = lockstep.run('createRuntime', 'redistribute', mesh, [process], [program])[0][0];
  }
  return (BigInt(words[0]) << 32n) | BigInt(words[1]);
}
