import { Spec } from '../layout/spec.js';
import type { LocalArray } from '../local/array.js';

/** Provides elements that a memory does not hold all the time. */
export interface Supply {
  /** Called before every read. */
  load(): void;
  /** Called with 1 when the tape saves a tensor on the memory, and with -1 when it lets go. */
  saved?(change: 1 | -1): void;
}

/** The shards that a tensor and its true views share. */
export class Memory {
  /** How many have been made. */
  static made: number = 0;
  /** How many were made before this one. */
  readonly serial: number = Memory.made++;
  /** The memory that the standalone tensor would share: this one, unless this is a tracked copy. */
  readonly base: Memory;
  /** Counts writes. A tracked copy keeps the count that its base had when it was made. */
  version: number;
  /** The tensors on it that have not been disposed of. */
  users: number = 0;
  /** The tracked copies that were made of it. */
  copies: number = 0;
  supply: Supply | undefined = undefined;

  constructor(
    /** Loses its pending reduction when that is done. */
    public spec: Spec,
    /** One per held rank: contiguous, and each at the start of a storage of its own. */
    public arrays: readonly LocalArray[],
    /** For a tracked copy: the memory that it stands for, and the op that had to copy. */
    readonly origin?: { readonly memory: Memory; readonly op: string },
  ) {
    this.base = origin?.memory.base ?? this;
    this.version = origin ? this.base.version : 0;
    if (origin) this.base.copies++;
  }

  /** Every write comes here: it outdates tracked copies, saved values, and what was derived from the shards. */
  recordWrite(): void {
    this.version++;
    for (let i = 0; i < this.arrays.length; i++) this.arrays[i].storage.writes++;
  }
}

/** The memory of a tensor that keeps only its metadata. */
export const HOLLOW = new Memory(Spec.of([], 'bool'), []);

/** Takes arrays for a new memory, copying any that is strided or that something else already owns. */
export function claim(arrays: LocalArray[]): LocalArray[] {
  for (let i = 0; i < arrays.length; i++) {
    if (arrays[i].storage.claimed || arrays[i].offset !== 0 || !arrays[i].isContiguous) arrays[i] = arrays[i].clone();
    arrays[i].storage.claimed = true;
  }
  return arrays;
}
