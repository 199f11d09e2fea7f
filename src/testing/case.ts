/** One case of a check: a sample, a mesh, and where each input lies on it. */
import type { Draw, Sample, SampleTensor } from '../core/draw.js';
import type { Attrs, Entry } from '../core/entry.js';
import { checkDType, isFloat, type Scalar } from '../dtype.js';
import { ShardwiseError, show } from '../errors.js';
import type { Mesh } from '../layout/mesh.js';
import { checkShape } from '../layout/shape.js';
import { fromValues } from '../local/create.js';
import type { Runtime } from '../runtime/runtime.js';
import { drawArrangement, drawMesh, type Arrangement } from './arrangement.js';
import { STRAND, type Choices } from './choices.js';
import type { CheckOptions } from './options.js';
import { Sampler } from './sampler.js';
import { isExtreme } from './values.js';

/** What is being checked, and where. */
export interface Subject {
  readonly entry: Entry;
  readonly samples: (draw: Draw) => Sample;
  readonly options: CheckOptions;
  /** Holds every rank. */
  readonly lab: Runtime;
  /** Where the expected results come from: `lab`, or the CPU if that is on another device. */
  readonly baseline: Runtime;
  /** Under MPI, the runtime of the real job. */
  readonly job: Runtime | undefined;
  /** The same three for the cases in exact mode, if there are any. */
  readonly inExactMode: Pick<Subject, 'lab' | 'baseline' | 'job'> | undefined;
}

export interface Case {
  readonly inputs: Sample['inputs'];
  readonly attrs: Attrs;
  readonly mesh: Mesh;
  /** One per input. */
  readonly arrangements: readonly Arrangement[];
  /** Of the random stream. */
  readonly seed: number;
  /** Whether gradients are checked too. */
  readonly differentiates: boolean;
  /** Whether it runs in exact mode. */
  readonly exact: boolean;
  /** Some value is so large or small that a tolerance means nothing. */
  readonly extreme: boolean;
}

export function isSampleTensor(input: Sample['inputs'][number]): input is SampleTensor {
  return typeof input === 'object' && input !== null;
}

/** A tensor's values as its dtype holds them, so that a reference sees what the kernel sees. */
export function held(lab: Runtime, { shape, dtype, values }: SampleTensor): SampleTensor {
  const stored: Iterable<Scalar> = fromValues(
    lab.home.device.host,
    values,
    checkShape(shape),
    checkDType(dtype),
  ).read();
  return { shape, dtype, values: dtype === 'bool' ? Array.from(stored, Boolean) : [...stored] };
}

export function checkedSample(lab: Runtime, sample: Sample): Required<Sample> {
  const fits = (input: Sample['inputs'][number]): boolean => !isSampleTensor(input) || input.values?.length >= 0;
  if (!Array.isArray(sample?.inputs) || !sample.inputs.every(fits)) {
    throw new ShardwiseError(
      'PLUGIN_CONTRACT',
      `samples returned ${show(sample)}. Return { inputs, attrs }, with tensors from draw.tensor.`,
    );
  }
  return {
    inputs: sample.inputs.map((input) => (isSampleTensor(input) ? held(lab, input) : (input ?? null))),
    attrs: sample.attrs ?? {},
  };
}

export function drawCase({ entry, samples, lab, job, options }: Subject, choices: Choices): Case {
  const call = choices.strand(STRAND.call);
  const differentiates = call.chance(0.08) && Boolean(entry.composite ?? entry.primitive!.vjp);
  const temper = differentiates ? 'finite' : entry.header.tolerance ? 'tame' : 'wild';
  const { inputs, attrs } = checkedSample(lab, samples(new Sampler(choices, temper, differentiates)));
  const extreme = inputs.some((input) =>
    isSampleTensor(input) ? input.values.some(isExtreme) : input !== null && isExtreme(input),
  );
  const mesh = drawMesh(choices.strand(STRAND.mesh), job?.lockstep.transport.processes);
  const pending = call.chance(0.2);
  const arrangements = inputs.map((input, i): Arrangement => {
    if (!isSampleTensor(input)) return {};
    const partial = pending && !(extreme && isFloat(input.dtype)) ? 0.6 : 0;
    return drawArrangement(choices.strand(STRAND.placement(i)), mesh, input.shape, { partial, cuts: 0.3 });
  });
  const seed = call.choose(1000);
  // Few cases have gradients, so more of those are exact. Nothing else goes by the seed's remainder by 7.
  const exact = options.exact ?? seed % 7 >= (differentiates ? 4 : 5);
  return { inputs, attrs, mesh, arrangements, seed, differentiates, exact, extreme };
}
