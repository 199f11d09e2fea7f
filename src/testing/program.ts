/** Random programs: calls of any ops on each other's results. */
import type { DTypeKind, SampleTensor, ShapeOptions, TensorOptions } from '../core/draw.js';
import type { Attrs, Entry } from '../core/entry.js';
import type { Tensor } from '../core/tensor.js';
import { isFloat, isInteger, type DType, type Scalar } from '../dtype.js';
import { show } from '../errors.js';
import type { Layout } from '../layout/layout.js';
import type { Mesh } from '../layout/mesh.js';
import { sameItems } from '../layout/shape.js';
import type { Runtime } from '../runtime/runtime.js';
import { drawLayout, type Arrangement } from './arrangement.js';
import { checkedSample, isSampleTensor } from './case.js';
import { STRAND, upTo, type Choices, type Chooser, type StrandSource } from './choices.js';
import { showScalar } from './compare.js';
import { describeInput } from './report.js';
import { Sampler } from './sampler.js';

/** Strands set aside for each instruction, so that leaving one out does not disturb the others. */
const STRANDS_PER_INSTRUCTION = 10;

/** A tensor that the program makes from data. */
export interface Fresh {
  readonly name: string;
  readonly sample: SampleTensor;
  readonly arrangement: Arrangement;
  readonly requiresGrad: boolean;
  /** The op's `samples` worked its values out, so they may have to be as they are: sorted, for one. */
  readonly crafted: boolean;
}

/** A string names an earlier tensor. */
export type Argument = string | Fresh | Scalar | null;

export type Instruction =
  | {
      readonly kind: 'call';
      readonly name: string;
      readonly op: string;
      readonly args: readonly Argument[];
      readonly attrs: Attrs;
    }
  | { readonly kind: 'redistribute'; readonly name: string; readonly source: string; readonly layout: Layout }
  | { readonly kind: 'backward'; readonly source: string };

export function isFresh(argument: Argument): argument is Fresh {
  return typeof argument === 'object' && argument !== null;
}

/** The tensors that a program makes from data, in order. */
export function freshIn(program: readonly Instruction[]): Fresh[] {
  return program.flatMap((step) => (step.kind === 'call' ? step.args.filter(isFresh) : []));
}

/** Answers an op's `samples` with the shape and dtype of a live tensor wherever it may, so that the op can take that tensor. */
class SteeredSampler extends Sampler {
  readonly drawn = new Set<unknown>();
  #steered = false;

  constructor(
    source: StrandSource,
    private readonly target: Tensor | undefined,
  ) {
    super(source, 'finite');
  }

  override shape(options: ShapeOptions = {}): number[] {
    const { minDims = 0, maxDims = 4, minLength = 0 } = options;
    const shape = this.#steered ? undefined : this.target?.shape;
    this.#steered = true;
    const fits =
      shape && shape.length >= minDims && shape.length <= maxDims && shape.every((length) => length >= minLength);
    return fits ? shape : super.shape({ ...options, maxLength: options.maxLength ?? Math.max(4, minLength) });
  }

  override tensor(options?: TensorOptions): SampleTensor {
    const tensor = super.tensor(options);
    this.drawn.add(tensor);
    return tensor;
  }

  override dtype(kind: DTypeKind = 'all'): DType {
    const own = this.target?.dtype ?? 'float64';
    if (kind === 'integer') return isInteger(own) ? own : 'int64';
    return isFloat(own) || kind === 'all' || (kind === 'number' && own !== 'bool') ? own : 'float64';
  }
}

/** Lists of ops, each as likely as the others: those asked for, then views, writes and those that leave sums pending. */
export function familiesOf(entries: readonly Entry[], favoured: readonly Entry[]): Entry[][] {
  const having = (test: (entry: Entry) => unknown): Entry[] => entries.filter(test);
  return [
    [...favoured],
    [...favoured],
    [...entries],
    having(({ primitive }) => primitive?.view),
    having(({ header }) => header.inPlace),
    having(({ primitive }) => primitive?.linear),
    having(({ primitive }) => primitive?.linear && primitive.tolerance),
  ].filter((family) => family.length > 0);
}

function pickLive(chooser: Chooser, names: readonly string[]): string | undefined {
  // Counted from the latest, which is also the likeliest, so that programs grow deep.
  return names.at(
    -1 - (chooser.choose(63, (random) => (random() < 0.5 ? 0 : upTo(random, 63))) % Math.max(names.length, 1)),
  );
}

export function drawInstruction(
  lab: Runtime,
  choices: Choices,
  index: number,
  mesh: Mesh,
  families: readonly Entry[][],
  live: ReadonlyMap<string, Tensor>,
): Instruction {
  const first = STRAND.call + index * STRANDS_PER_INSTRUCTION;
  const source: StrandSource = { strand: (i) => choices.strand(first + Math.min(i, STRANDS_PER_INSTRUCTION - 1)) };
  const chooser = source.strand(STRAND.call);
  const name = `t${index}`;
  const kind = chooser.weighted([8, 1, 1]);
  const target = pickLive(
    chooser,
    [...live.keys()].filter((key) => kind !== 2 || live.get(key)!.requiresGrad),
  );
  if (target && kind === 2) return { kind: 'backward', source: target };
  if (target && kind === 1) {
    return {
      kind: 'redistribute',
      name,
      source: target,
      layout: drawLayout(source.strand(STRAND.mesh), mesh, live.get(target)!.shape, { partial: 0.2, cuts: 0.3 }),
    };
  }

  const family = families[chooser.choose(families.length - 1)];
  const entry = family[chooser.choose(family.length - 1)];
  const sampler = new SteeredSampler(source, live.get(target!));
  const sample = entry.header.samples!(sampler);
  const { inputs, attrs } = checkedSample(lab, sample);
  let unused = target;
  const args = inputs.map((input, i): Argument => {
    if (!isSampleTensor(input)) return input;
    const crafted = !sampler.drawn.has(sample.inputs[i]);
    const fitting = [...live].flatMap(([key, { dtype, spec }]) =>
      !crafted && dtype === input.dtype && sameItems(spec.shape, input.shape) ? key : [],
    );
    if (fitting.includes(unused!)) {
      unused = undefined;
      return target!;
    }
    const [other, fresh] = [pickLive(chooser, fitting), chooser.chance(0.4)];
    if (other && !fresh) return other;
    const layout = drawLayout(source.strand(STRAND.placement(i)), mesh, input.shape, { partial: 0.15, cuts: 0.3 });
    return {
      name: `x${index}_${i}`,
      sample: input,
      arrangement: { layout },
      requiresGrad: chooser.chance(0.6) && isFloat(input.dtype),
      crafted,
    };
  });
  return { kind: 'call', name, op: entry.name, args, attrs };
}

/** The same program on other data, so that whatever its first run left in a cache is out of date. */
export function withOtherValues(program: readonly Instruction[]): Instruction[] {
  const other = ({ shape, dtype, values }: SampleTensor): SampleTensor => ({
    shape,
    dtype,
    values: values
      .toReversed()
      .map((value) => (typeof value === 'bigint' ? value / 2n : isFloat(dtype) ? (value as number) / 2 : value)),
  });
  return program.map((step) =>
    step.kind === 'call'
      ? {
          ...step,
          args: step.args.map((arg) => (isFresh(arg) && !arg.crafted ? { ...arg, sample: other(arg.sample) } : arg)),
        }
      : step,
  );
}

export function describeProgram(program: readonly Instruction[]): string[] {
  return program.flatMap((step) => {
    if (step.kind === 'backward') return `${step.source}.backward(...)`;
    if (step.kind === 'redistribute') return `${step.name} = ${step.source}.redistribute(${step.layout})`;
    const words = step.args.map((arg) =>
      isFresh(arg) ? arg.name : typeof arg === 'string' ? arg : arg === null ? 'null' : showScalar(arg),
    );
    return [
      ...step.args
        .filter(isFresh)
        .map(
          ({ name, sample, arrangement, requiresGrad }) =>
            `${name} = ${describeInput(sample, arrangement)}${requiresGrad ? ', from a leaf' : ''}`,
        ),
      `${step.name} = ${step.op}(${[...words, ...(Object.keys(step.attrs).length > 0 ? [show(step.attrs)] : [])].join(', ')})`,
    ];
  });
}
