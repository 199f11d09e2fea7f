import type { AnyOp } from '../core/op.js';
import { within } from '../errors.js';
import { sizeOf } from '../layout/shape.js';
import { isSampleTensor, type Subject } from './case.js';
import { Choices, decode, seeded, STRAND } from './choices.js';
import { everyLayout, Hints } from './exhaustive.js';
import type { CheckOptions, CheckReport, Failure } from './options.js';
import { CheckError, failureOf } from './report.js';
import { subjectOf } from './settings.js';
import { shrink, type Shrinkable } from './shrink.js';
import { Tally } from './tally.js';
import { runTrial, type Trial } from './trial.js';

const DEFAULT_RUNS = 500;
const DEFAULT_EXHAUSTIVE_RUNS = 10;

function smallest(subject: Subject, failed: Trial): Trial {
  const sized = (trial: Trial): Trial & Shrinkable => {
    const tensors = trial.sample.inputs.filter(isSampleTensor);
    const total = (measure: (shape: readonly number[]) => number): number =>
      tensors.reduce((sum, { shape }) => sum + measure(shape), 0);
    const lengths = total((shape) => shape.reduce((sum, length) => sum + length + 1, 0));
    const large = trial.sample.mesh.size > 4 || tensors.some(({ shape }) => sizeOf(shape) > 8);
    return { ...trial, large, size: [trial.sample.mesh.size * (1 + total(sizeOf)), lengths] };
  };
  // Only the job's own mesh can show a fault of the transport.
  if (failed.finding!.kind === 'transport') return failed;
  return shrink(sized(failed), STRAND.mesh + 1, (choices) => {
    const trial = runTrial({ ...subject, job: undefined }, choices);
    return trial.finding && sized(trial);
  });
}

/** As {@link checkOp}, but a fault is only reported, in `failure`. */
export function runCheck(op: AnyOp | string, options: CheckOptions = {}): CheckReport {
  const subject = within('checkOp', () => subjectOf(op, options));
  const {
    seed = 0,
    exhaustive,
    replay,
    runs = exhaustive ? DEFAULT_EXHAUSTIVE_RUNS : DEFAULT_RUNS,
    onProgress,
  } = options;
  const tally = new Tally(subject.entry.name, seed);
  const hints = new Hints(subject);
  const report = (failure?: Failure): CheckReport => tally.report(failure, hints.list());
  const run = (choices: Choices): Trial => tally.count(within('checkOp', () => runTrial(subject, choices)));

  if (replay !== undefined) {
    const trial = run(new Choices(within('checkOp', () => decode(replay))));
    return report(trial.finding && failureOf(subject, trial));
  }
  for (let index = 0; tally.wantsMore(index, runs); index++) {
    const batch = exhaustive
      ? everyLayout(subject, seed, index).map((strands) => new Choices(strands))
      : [new Choices([], seeded(seed, index))];
    for (const choices of batch) {
      const trial = run(choices);
      if (trial.finding) return report(failureOf(subject, smallest(subject, trial)));
      if (exhaustive) hints.consider(trial);
    }
    if (index < runs) onProgress?.(index + 1, runs);
  }
  return report(tally.vacuity());
}

/**
 * Checks an op, or a built-in one by name, on random meshes, layouts and values: under every plan that its rule offers
 * it must do what it does standalone. Throws a {@link CheckError} with the smallest failing case that it finds.
 * @example test('myOp is right on any mesh', () => void checkOp(myOp));
 */
export function checkOp(op: AnyOp | string, options: CheckOptions = {}): CheckReport {
  const report = runCheck(op, options);
  if (report.failure) throw new CheckError(report);
  return report;
}
