import { expectArgument } from '../../core/arguments.js';
import { Tensor } from '../../core/tensor.js';
import { ShardwiseError, show, within } from '../../errors.js';
import { createRuntime } from '../../index.js';
import { Mesh } from '../../layout/mesh.js';
import type { Module } from '../../train/modules/module.js';
import {
  checkedModelOptions,
  type ModelCheck,
  type ModelDifference,
  type ModelReport,
  type StepCheckOptions,
  type TrainerCheckOptions,
} from './options.js';
import { ModelRecord } from './record.js';
import { ModelRun } from './run.js';

/** What a failed check of a model throws. If the planned run threw, that error is its `cause`. */
export class ModelCheckError extends ShardwiseError {
  override readonly name: string = 'ModelCheckError';

  /** @internal */
  constructor(
    readonly difference: ModelDifference,
    { resumeAt = Infinity }: ModelCheck,
    cause?: unknown,
  ) {
    const { step, problem } = difference;
    const when = step === undefined ? 'before the first step' : `in step ${step}`;
    const resumed = step !== undefined && step >= resumeAt ? ', after the resumption' : '';
    super('CHECK_FAILED', `${when}${resumed}, ${problem}`, { op: 'checkModel', cause });
  }
}

function recordStandalone(options: ModelCheck): { record: ModelRecord; steps: number } {
  const { exact = true, tolerance = exact ? 0 : undefined, plugins, resumeAt, computeDType } = options;
  const record = new ModelRecord(tolerance, computeDType);
  const plain = {
    ...options,
    plan: undefined,
    stages: undefined,
    schedule: undefined,
    recompute: undefined,
    resumeAt: undefined,
  };
  const sw = createRuntime({ transport: 'embedded', exact, plugins });
  const steps = new ModelRun(sw, undefined, plain, (...shown) => record.add(...shown)).perform();
  within('checkModel', () =>
    expectArgument('resumeAt', resumeAt, (resumeAt ?? 0) < steps, `Name one of the ${steps} steps, counted from 0`),
  );
  return { record, steps };
}

/**
 * Trains a model for a few steps, standalone and under a plan, and compares outputs, losses, arguments, buffers, other
 * fields, gradients and parameters. Throws a {@link ModelCheckError} that names the first that differs.
 * @example checkModel({ build, batches, loss, mesh: { dp: 2 }, plan: { '': fullySharded('dp') }, resumeAt: 1 });
 */
export function checkModel<Model extends Module, Target = Tensor>(
  options: TrainerCheckOptions<Model, Target>,
): ModelReport;
export function checkModel<Model extends Module, Batch>(options: StepCheckOptions<Model, Batch>): ModelReport;
export function checkModel(given: unknown): ModelReport {
  const options = within('checkModel', () => checkedModelOptions(given));
  const { exact = true, device = 'cpu', plugins, recompute, resumeAt } = options;
  const mesh = options.mesh && within('checkModel', () => Mesh.of(options.mesh!));
  const sw = createRuntime({ transport: 'embedded', exact, device, plugins });
  const { record, steps } = recordStandalone(options);

  let first: ModelDifference | undefined;
  let differs = device !== 'cpu' || resumeAt !== undefined || Boolean(recompute?.length);
  const run = new ModelRun(sw, mesh, options, (step, kind, contents) => {
    // No checkpoint holds plain fields. One that matters shows in something else.
    if (first || (kind === 'field' && step! >= (resumeAt ?? Infinity))) return;
    differs ||= [...contents.values()].some((value) => value instanceof Tensor && !value.spec.mesh.isStandalone);
    first = record.compare(step, kind, contents);
  });
  try {
    run.perform();
  } catch (error) {
    // A wrong value is the likely cause of what went wrong after it.
    if (first) throw new ModelCheckError(first, options);
    const [name, message] = error instanceof Error ? [error.name, error.message] : ['error', show(error)];
    const problem = `only the planned run throws. ${message}`;
    throw new ModelCheckError({ step: run.step, kind: 'error', name, problem }, options, error);
  }
  if (first) throw new ModelCheckError(first, options);
  if (differs) return { steps, compared: record.compared };
  throw new ShardwiseError(
    'INVALID_ARGUMENT',
    'both runs were alike, so nothing was tested. Give a mesh and a plan, stages, recompute, resumeAt or a device.',
    { op: 'checkModel' },
  );
}
