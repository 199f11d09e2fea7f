/** Runs one case: standalone, then on its mesh under every plan. */
import { cheapest, plansFor, priced } from '../core/offers.js';
import type { Plan } from '../core/op.js';
import { isFloat, type DType } from '../dtype.js';
import { lengthsOf } from '../layout/cuts.js';
import type { Layout } from '../layout/layout.js';
import { sameItems, sizeOf } from '../layout/shape.js';
import { shardedAxes, type Spec } from '../layout/spec.js';
import { drawLayout } from './arrangement.js';
import { asRefusal, attempt, type Attempt } from './attempt.js';
import { drawCase, isSampleTensor, type Case, type Subject } from './case.js';
import { STRAND, type Choices, type Strand } from './choices.js';
import { Finding } from './compare.js';
import { expectGradients } from './gradients.js';
import {
  expectBudget,
  expectInputsKept,
  expectReference,
  expectSameCall,
  expectSameViews,
  slackFor,
} from './properties.js';
import { expectSameOverMpi } from './transport.js';

/** What came of a case. */
export interface Trial {
  readonly strands: readonly Strand[];
  readonly sample: Case;
  /** The features that it had, for the report. One that says something about sharding is `effective`. */
  readonly covered: ReadonlySet<string>;
  /** Whether the dispatcher's own plan moved data. */
  readonly communicates: boolean;
  readonly finding: Finding | undefined;
}

type Progress = { -readonly [K in 'sample' | 'communicates']: Trial[K] } & { readonly covered: Set<string> };

export function runTrial(subject: Subject, choices: Choices): Trial {
  const progress: Progress = { sample: drawCase(subject, choices), covered: new Set(), communicates: false };
  let finding: Finding | undefined;
  try {
    const { lab, baseline, job } = progress.sample.exact ? subject.inExactMode! : subject;
    examine({ ...subject, lab, baseline, job: subject.job && job }, choices, progress);
  } catch (error) {
    if (!(error instanceof Finding)) throw error;
    finding = error;
  }
  return { ...progress, strands: choices.made, finding };
}

function examine(subject: Subject, choices: Choices, progress: Progress): void {
  const { entry, lab, options } = subject;
  const { covered } = progress;
  const standalone = runStandalone(subject, progress.sample, covered);
  const layout = drawPin(subject, choices, progress.sample, standalone);
  const sample = (progress.sample = layout
    ? { ...progress.sample, attrs: { ...progress.sample.attrs, layout } }
    : progress.sample);
  if (sample.exact) covered.add('exact');
  else if (entry.header.tolerance && sample.extreme && standalone.outputs.some(({ dtype }) => isFloat(dtype))) {
    return void covered.add('skipped as ill-conditioned');
  }

  const runOnMesh = (plan?: Plan<Spec>): Attempt => {
    const got = attempt(lab, entry.name, sample, sample.arrangements, plan);
    const termsPass = (plan?.inputs ?? got.given).some((spec) => spec?.partial?.op === 'sum' && isFloat(spec.dtype));
    const linear = Boolean(entry.composite ?? entry.primitive!.linear);
    expectSameCall(subject, sample, got, standalone, 'standalone', (dtype: DType) =>
      sample.exact ? 0 : slackFor(subject, dtype, termsPass && linear),
    );
    expectSameViews(got, standalone);
    return got;
  };
  const chosen = runOnMesh();
  cover(covered, sample, chosen);
  progress.communicates = chosen.collectives.some(({ kind }) => kind !== 'vote');

  const plans = offeredPlans(subject, sample, chosen);
  if (plans.length > 1) covered.add('several plans');
  plans.forEach((plan, k) => {
    try {
      if (k > 0) runOnMesh(plan);
    } catch (error) {
      if (error instanceof Finding)
        error.plan = `${describePlan(plan)}, which the rule offers though the dispatcher would choose another`;
      throw error;
    }
  });
  if (options.budget && !sample.exact && !chosen.refusal && !layout && !covered.has('partial'))
    expectBudget(subject, sample, chosen, plans[0]);
  if (sample.differentiates && !sample.extreme && !standalone.refusal) expectGradients(subject, sample, covered);
  if (subject.job?.lockstep.transport.processes === sample.mesh.size) {
    expectSameOverMpi(subject, sample);
    covered.add('mpi');
  }
}

/** The standalone call that the others must match, itself held to the reference and to a call on contiguous inputs. */
function runStandalone(subject: Subject, sample: Case, covered: Set<string>): Attempt {
  const { entry, lab, baseline, options } = subject;
  const plain = attempt(lab, entry.name, sample, []);
  expectInputsKept(subject, sample, plain);
  const illConditioned = entry.header.tolerance && sample.extreme && plain.outputs.some(({ dtype }) => isFloat(dtype));
  if (options.reference && !plain.refusal && !illConditioned) {
    expectReference(subject, sample, plain);
    covered.add('reference');
  }
  // Outside exact mode another device may add in any order, even one that depends on the strides.
  const reorders = baseline !== lab && !sample.exact;
  if (reorders && illConditioned) return plain;
  const slack = (dtype: DType): number => (reorders ? slackFor(subject, dtype, false) : 0);
  if (baseline !== lab) {
    try {
      expectSameCall(subject, sample, plain, attempt(baseline, entry.name, sample, []), 'on the cpu', slack);
    } catch (error) {
      throw error instanceof Finding ? new Finding('device', `on ${lab.device}, ${error.problem}`) : error;
    }
    covered.add('compared with the cpu');
  }
  if (!sample.arrangements.some(({ striding }) => striding)) return plain;

  const strided = attempt(
    lab,
    entry.name,
    sample,
    sample.arrangements.map(({ striding }) => ({ striding })),
  );
  // What a view shows, and whether it can be had, may rightly depend on the strides.
  const viewing =
    !entry.header.inPlace &&
    [plain, strided].some(({ inputs, outputs }) => outputs.some((output) => inputs[0]?.tensor.sharesStorage(output)));
  if (viewing || entry.primitive?.view) expectInputsKept(subject, sample, strided);
  else expectSameCall(subject, sample, strided, plain, 'with contiguous inputs', slack);
  return strided;
}

/** The `layout` attribute: always for a call that would otherwise be standalone, and now and then for any other. */
function drawPin(
  { entry }: Subject,
  choices: Choices,
  { inputs, mesh }: Case,
  { outputs }: Attempt,
): Layout | undefined {
  const chooser = choices.strand(STRAND.call);
  if (entry.header.inPlace || (!chooser.chance(0.1) && inputs.some(isSampleTensor))) return undefined;
  const [shape = [], ...others] = outputs.map((output) => output.shape).sort((a, b) => a.length - b.length);
  const alike = others.every((other) => sameItems(other, shape));
  return alike ? drawLayout(chooser, mesh, shape, { partial: 0, cuts: 0.3 }) : mesh.layout();
}

/** All plans on offer, the cheapest first. */
function offeredPlans({ entry }: Subject, sample: Case, { given, refusal }: Attempt): Plan<Spec>[] {
  if (!entry.primitive) return [];
  try {
    const attrs = entry.parse(sample.attrs);
    const plans = plansFor(entry, given, attrs, sample.exact);
    if (plans.length === 1) return plans;
    const { plan } = cheapest(plans.map((each) => priced(entry, each, given, attrs)));
    return [plan, ...plans.filter((other) => other !== plan)];
  } catch (error) {
    if (refusal) return [];
    throw new Finding('error', `infer_layout is not pure: asked again, it threw ${asRefusal(error).message}`);
  }
}

function describePlan({ inputs, outputs }: Plan<Spec>): string {
  const layouts = (specs: readonly (Spec | null)[]): string =>
    specs.flatMap((spec) => (spec ? String(spec.layout) : [])).join('; ');
  return `${layouts(inputs)} -> ${layouts(outputs)}`;
}

function cover(covered: Set<string>, sample: Case, { given, outputs, refusal, collectives }: Attempt): void {
  const specs = [...given, ...outputs.map(({ spec }) => spec)].filter(
    (spec): spec is Spec => spec !== null && !spec.scalar,
  );
  const lengths = specs.flatMap(({ dims }) =>
    dims.map(({ cuts }) => lengthsOf(cuts)).filter((each) => each.length > 1),
  );
  const split = specs.some(
    (spec) => spec.size > 0 && spec.mesh.sizeOf([...shardedAxes(spec), ...(spec.partial?.axes ?? [])]) > 1,
  );
  const features = {
    refused: refusal !== undefined,
    sharded: split,
    effective: split && !refusal,
    uneven: lengths.some((each) => each.some((length) => length !== each[0])),
    'empty shard': lengths.some((each) => each.includes(0)),
    'several axes on a dim': specs.some(({ dims }) => dims.some(({ axes }) => axes.length > 1)),
    partial: given.some((spec) => spec?.partial),
    strided: sample.arrangements.some(({ striding }) => striding),
    'no elements': sample.inputs.some((input) => isSampleTensor(input) && sizeOf(input.shape) === 0),
    'NaN or infinity': sample.inputs.some(
      (input) => isSampleTensor(input) && input.values.some((value) => !Number.isFinite(Number(value))),
    ),
    communicated: collectives.some(({ kind }) => kind !== 'vote'),
  };
  for (const [feature, present] of Object.entries(features)) if (present) covered.add(feature);
  for (const { dtype } of specs) covered.add(dtype);
}
