/** The exhaustive mode: every layout of small samples, and hints where a rule pays for what it does not need. */
import type { SampleTensor } from '../core/draw.js';
import { fromLocal } from '../core/from-local.js';
import type { Tensor } from '../core/tensor.js';
import { show } from '../errors.js';
import { range, sizeOf } from '../layout/shape.js';
import { layoutStrand, meshStrand } from './arrangement.js';
import { asRefusal, attempt } from './attempt.js';
import { drawCase, isSampleTensor, type Case, type Subject } from './case.js';
import { Choices, seeded, STRAND, type Strand, type Strands } from './choices.js';
import { expectValue, Finding, valueOf } from './compare.js';
import { slackFor } from './properties.js';
import type { Trial } from './trial.js';

const MESHES = [[2], [3], [2, 2]];
const MOST_ELEMENTS = 36;
/** A sample with more combinations of layouts on one mesh is too large for this mode. */
const MOST_COMBINATIONS = 1500;
const DRAWS_PER_SAMPLE = 50;
/** A bare kernel must be right on this many sets of values before that counts as more than luck. */
const HINT_VALUES = 6;

function product<T>(lists: readonly (readonly T[])[]): T[][] {
  return lists.reduce<T[][]>((heads, list) => heads.flatMap((head) => list.map((item) => [...head, item])), [[]]);
}

/** Each way to give each axis to one dim, or to none (-1). */
function assignments(ndim: number, axes: number): number[][] {
  return product(range(axes).map(() => range(ndim + 1).map((d) => d - 1)));
}

function layoutStrands(ndim: number, axes: number): Strand[] {
  return assignments(ndim, axes).flatMap((dims) =>
    (axes > 1 && dims[0] >= 0 && dims[0] === dims[1] ? [false, true] : [false]).map((minorFirst) =>
      layoutStrand(dims, minorFirst),
    ),
  );
}

/** The cases that give one small sample every layout on each of a few meshes. */
export function everyLayout(subject: Subject, seed: number, index: number): Strands[] {
  for (let draw = 0; draw < DRAWS_PER_SAMPLE; draw++) {
    const choices = new Choices([undefined, [], []], seeded(seed, index, draw));
    const sample = drawCase(subject, choices);
    const tensors = [...sample.inputs.keys()].filter((i) => isSampleTensor(sample.inputs[i]));
    const shapes = tensors.map((i) => (sample.inputs[i] as SampleTensor).shape);
    const combinations = shapes.reduce((count, shape) => count * layoutStrands(shape.length, 2).length, 1);
    if (
      combinations > MOST_COMBINATIONS ||
      shapes.some((shape) => sizeOf(shape) > MOST_ELEMENTS || sizeOf(shape) === 0)
    )
      continue;

    // A call without tensors gets its layout from the strand of the call, after that strand's own four choices.
    const slots = tensors.length > 0 ? tensors.map(STRAND.placement) : [STRAND.call];
    const ndims = tensors.length > 0 ? shapes.map(({ length }) => length) : [outputDims(subject, sample)];
    return MESHES.flatMap((sizes) =>
      product(ndims.map((ndim) => layoutStrands(ndim, sizes.length))).map((layouts) => {
        const strands = choices.made.with(STRAND.mesh, meshStrand(sizes));
        slots.forEach((slot, k) => (strands[slot] = slot === STRAND.call ? [0, 0, 0, 0, ...layouts[k]] : layouts[k]));
        return strands;
      }),
    );
  }
  return [];
}

function outputDims({ lab, entry }: Subject, sample: Case): number {
  try {
    return attempt(lab, entry.name, sample, []).outputs[0]?.ndim ?? 0;
  } catch (error) {
    // The cases themselves will report it.
    if (error instanceof Finding) return 0;
    throw error;
  }
}

/** The output layouts, as indices into `assignments`, under which each rank's standalone result is its right shard. */
function bareLayouts(subject: Subject, sample: Case): number[] {
  const { lab, entry } = subject;
  const { mesh } = sample;
  try {
    const [expected, ...more] = attempt(lab, entry.name, sample, []).outputs;
    if (!expected || more.length > 0) return [];
    const { inputs } = attempt(lab, entry.name, sample, sample.arrangements);
    const shards = inputs.map((input) => input?.tensor.shards());
    const pieces = range(mesh.size).map(
      (rank) =>
        [
          lab.home.call<Tensor | Tensor[]>(
            entry.name,
            sample.inputs.map((input, i) => (isSampleTensor(input) ? shards[i]![rank].local : input)),
            sample.attrs,
          ),
        ].flat()[0],
    );
    const comparison = {
      kind: 'value',
      name: '',
      source: '',
      slack: slackFor(subject, expected.dtype, false),
    } as const;
    return assignments(expected.ndim, mesh.axes.length).flatMap((dims, k) => {
      try {
        const layout = mesh.layout(...range(expected.ndim).map((d) => mesh.axes.filter((_, i) => dims[i] === d)));
        expectValue(
          fromLocal(lab.home, (rank) => pieces[rank], layout),
          valueOf(expected),
          comparison,
        );
        return k;
      } catch {
        return [];
      }
    });
  } catch (error) {
    if (!(error instanceof Finding)) asRefusal(error);
    return [];
  }
}

/** Collects the layouts in which the op communicated, though its kernel alone was right every time. */
export class Hints {
  readonly #verdicts = new Map<string, boolean>();

  constructor(private readonly subject: Subject) {}

  consider({ sample, strands, communicates }: Trial): void {
    const { entry } = this.subject;
    if (!communicates || entry.header.inPlace || entry.primitive?.draws || entry.primitive?.mutates) return;
    const layouts = sample.arrangements.flatMap(({ layout }, i) => (layout ? `${entry.inputName(i)} ${layout}` : []));
    const attrs = Object.keys(sample.attrs).length > 0 ? ` and ${show(sample.attrs)}` : '';
    const key = `With ${layouts.join(', ')}${attrs}`;
    // Where one rank has a whole dim, or none of it, the kernel can be right by accident.
    const telling = sample.arrangements.every(({ layout }, i) =>
      (layout?.dims ?? []).every((axes, d) => (sample.inputs[i] as SampleTensor).shape[d] >= sample.mesh.sizeOf(axes)),
    );
    if (!telling || this.#verdicts.get(key) === false) return;

    let right = bareLayouts(this.subject, sample);
    for (let k = 0; k < HINT_VALUES && right.length > 0; k++) {
      const kept = strands.map((strand, i) => (i >= STRAND.values(0) && i % 2 === 1 ? undefined : strand));
      const again = bareLayouts(this.subject, drawCase(this.subject, new Choices(kept, seeded(k))));
      right = right.filter((layout) => again.includes(layout));
    }
    this.#verdicts.set(key, right.length > 0);
  }

  list(): string[] {
    return [...this.#verdicts].flatMap(([key, right]) =>
      right
        ? `${key}, the kernel alone gave the right shards, but the op communicates. Offer a plan that leaves the inputs where they are.`
        : [],
    );
  }
}
