/** Random streams that depend on where a draw is in the training run, and not on the order in which work is done. */
import type { RandomState } from '../../core/random.js';
import type { Runtime } from '../../runtime/runtime.js';
import type { Module } from '../modules/module.js';
import { aroundForward, LEVEL } from '../modules/wrap.js';

/** The finaliser of SplitMix64, over a key and the next part of it. */
function mix(key: bigint, part: number): bigint {
  let z = BigInt.asUintN(64, key + (BigInt(part) + 1n) * 0x9e3779b97f4a7c15n);
  z = BigInt.asUintN(64, (z ^ (z >> 30n)) * 0xbf58476d1ce4e5b9n);
  z = BigInt.asUintN(64, (z ^ (z >> 27n)) * 0x94d049bb133111ebn);
  return z ^ (z >> 31n);
}

const active = new WeakMap<Runtime, Streams | undefined>();
const keyed = new WeakMap<Module, () => void>();

/** Runs `body` with the default generator at `position`, and then puts the generator back. */
function drawingAt<Result>(sw: Runtime, position: RandomState, body: () => Result): Result {
  const generator = sw.defaultGenerator;
  const outer = generator.position;
  generator.position = position;
  try {
    return body();
  } finally {
    generator.position = outer;
  }
}

/** The streams of one micro-batch of one step. */
export class Streams {
  private constructor(
    private readonly sw: Runtime,
    private readonly key: bigint,
    /** Of the draws outside any module below the root. It goes on from stage to stage. */
    private position: RandomState,
    /** How often each module has been called. */
    private readonly calls: Map<bigint, number>,
  ) {}

  /** `repeat` counts the earlier batches of the step. */
  static of(sw: Runtime, step: number, repeat: number, microBatch: number): Streams {
    const ofStep = mix(sw.defaultGenerator.position.seed, step);
    const key = mix(repeat === 0 ? ofStep : mix(~ofStep, repeat), microBatch);
    return new Streams(sw, key, { seed: key, offset: 0n }, new Map());
  }

  /** Runs `body` with these streams in place of the default one. */
  during<Result>(body: () => Result): Result {
    const { sw } = this;
    const outer = active.get(sw);
    active.set(sw, this);
    try {
      return drawingAt(sw, this.position, () => {
        const result = body();
        this.position = sw.defaultGenerator.position;
        return result;
      });
    } finally {
      active.set(sw, outer);
    }
  }

  /** The start of the stream for the next call of a module. */
  enter(path: bigint): RandomState {
    const call = this.calls.get(path) ?? 0;
    this.calls.set(path, call + 1);
    return { seed: mix(this.key ^ path, call), offset: 0n };
  }
}

/** Counts the batches that have had one step in a row. */
export class Repeats {
  #last: { readonly step: number; readonly repeat: number; readonly position: RandomState } | undefined;

  constructor(private readonly sw: Runtime) {}

  /** How many came before. To seed the default generator, or to put it back, starts again. */
  before(step: number): number {
    const [last, now] = [this.#last, this.sw.defaultGenerator.position];
    if (last?.step !== step) return 0;
    const wentOn = now === last.position || (now.seed === last.position.seed && now.offset > last.position.offset);
    return wentOn ? last.repeat + 1 : 0;
  }

  note(step: number, repeat: number): void {
    this.#last = { step, repeat, position: this.sw.defaultGenerator.position };
  }
}

/** Gives each module below `model` a stream of its own, whenever {@link Streams} are active. Returns what undoes it. */
export function keyStreams(model: Module): (() => void)[] {
  const { sw } = model;
  return model.namedModules().flatMap(([name, module]) => {
    keyed.get(module)?.();
    if (module === model) return [];
    const path = Buffer.from(name).reduce<bigint>((key, byte) => mix(key, byte), 0n);
    const around = (call: () => unknown): unknown => {
      const streams = active.get(sw);
      return streams ? drawingAt(sw, streams.enter(path), call) : call();
    };
    keyed.set(module, aroundForward(module, around, LEVEL.outer));
    return keyed.get(module)!;
  });
}
