/** What the standalone run showed, and the comparison of another run with it. */
import { Tensor } from '../../core/tensor.js';
import type { DType } from '../../dtype.js';
import { show } from '../../errors.js';
import { Spec } from '../../layout/spec.js';
import { epsilonOf, expectValue, Finding, showScalar, valueOf, type Value } from '../compare.js';
import type { Content } from './contents.js';
import type { ModelDifference } from './options.js';
import type { Kind } from './run.js';

type Recorded = Value | number | string;

const SOURCE = 'standalone it is';

/** A gradient that is zero in theory is rounding noise, whose size follows that of the others. */
const NOISE = 0.01;

/** A copy, since reading the tensor itself would do its pending reduction. */
function recorded(content: Content): Recorded {
  if (!(content instanceof Tensor)) return content;
  return valueOf(content.copyAs('checkModel', Spec.of(content.shape, content.dtype)));
}

function inWords(content: Content | Recorded | undefined): string {
  if (typeof content === 'object') return `a tensor ${content.dtype}${show(content.shape)}`;
  return typeof content === 'number' ? showScalar(content) : (content ?? 'absent');
}

function sizeOf(value: Recorded): number {
  let largest = 0;
  for (const item of typeof value === 'object' ? Array.from(value.values, Number) : [Number(value)])
    if (Number.isFinite(item)) largest = Math.max(largest, Math.abs(item));
  return largest;
}

function problemOf(
  name: string,
  got: Content | undefined,
  expected: Recorded | undefined,
  slack: number,
  scale: number,
): string | undefined {
  if (got instanceof Tensor && typeof expected === 'object') {
    try {
      return void expectValue(got, expected, { kind: 'value', name, source: SOURCE, slack, scale });
    } catch (error) {
      if (error instanceof Finding) return error.problem;
      throw error;
    }
  }
  const isNear =
    typeof got === 'number' && Number.isFinite(expected) && Math.abs(got - Number(expected)) <= slack * scale;
  return Object.is(got, expected) || isNear
    ? undefined
    : `${name} is ${inWords(got)}, but ${SOURCE} ${inWords(expected)}.`;
}

export class ModelRecord {
  readonly compared: Partial<Record<Kind, number>> = {};
  /** By step and kind, in the order in which they were shown. */
  readonly #waiting = new Map<string, Map<string, Recorded>[]>();
  /** The coarsest rounding among the dtypes of the run. */
  #epsilon: number;

  constructor(
    /** Without one, half of the digits must agree. */
    private readonly tolerance: number | undefined,
    computeDType: DType = 'float64',
  ) {
    this.#epsilon = epsilonOf(computeDType);
  }

  add(step: number | undefined, kind: Kind, contents: ReadonlyMap<string, Content>): void {
    const values = new Map([...contents].map(([name, content]) => [name, recorded(content)]));
    for (const value of values.values())
      if (typeof value === 'object') this.#epsilon = Math.max(this.#epsilon, epsilonOf(value.dtype));
    const key = `${step} ${kind}`;
    this.#waiting.set(key, [...(this.#waiting.get(key) ?? []), values]);
  }

  compare(step: number | undefined, kind: Kind, contents: ReadonlyMap<string, Content>): ModelDifference | undefined {
    const expected = this.#waiting.get(`${step} ${kind}`)?.shift() ?? new Map<string, Recorded>();
    const slack = this.tolerance ?? Math.sqrt(this.#epsilon) / 2;
    const sizes = new Map([...expected].map(([name, value]) => [name, sizeOf(value)]));
    const largest = [...sizes.values()].reduce((a, b) => Math.max(a, b), 0);
    const floor = kind === 'gradient' || kind === 'parameter' ? NOISE * largest : 0;
    for (const name of new Set([...expected.keys(), ...contents.keys()])) {
      const problem = problemOf(
        name,
        contents.get(name),
        expected.get(name),
        slack,
        Math.max(floor, sizes.get(name) ?? 0),
      );
      if (problem) return { step, kind, name, problem };
      this.compared[kind] = (this.compared[kind] ?? 0) + 1;
    }
    return undefined;
  }
}
