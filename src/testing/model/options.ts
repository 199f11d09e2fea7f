/** What `checkModel` takes and returns. */
import * as z from 'zod';
import { arg, expectArgument, optionsOf, parseOptions } from '../../core/arguments.js';
import type { AnyOp } from '../../core/op.js';
import type { Tensor } from '../../core/tensor.js';
import type { DeviceName } from '../../device/open.js';
import { ShardwiseError } from '../../errors.js';
import type { Mesh } from '../../layout/mesh.js';
import type { Runtime } from '../../runtime/runtime.js';
import type { CheckpointParts } from '../../train/checkpoint/parts.js';
import type { Module } from '../../train/modules/module.js';
import type { Optimizer } from '../../train/optim/optimizer.js';
import type { ParallelPlan } from '../../train/parallel/parallelize.js';
import type { Stage } from '../../train/pipeline/stages.js';
import type { TrainerOptions } from '../../train/pipeline/trainer.js';
import { MESH, SETTINGS } from '../settings.js';

/** What both forms of `checkModel` take. */
export interface ModelCheckSetup<Model extends Module, Batch> {
  /** Makes the model. The standalone run gives it no mesh. */
  readonly build: (sw: Runtime, mesh: Mesh | undefined) => Model;
  /** Makes one batch for each step, once per run. They may share objects, such as a cache. */
  readonly batches: (sw: Runtime, mesh: Mesh | undefined) => readonly Batch[];
  /** The axes of the mesh, as for `sw.mesh`. Its ranks are embedded. */
  readonly mesh?: Readonly<Record<string, number>> | undefined;
  readonly plan?: ParallelPlan | undefined;
  /** By default SGD with momentum. */
  readonly optimizer?: ((model: Model) => Optimizer) | undefined;
  /** Before this step, counted from 0, the planned run saves a checkpoint and goes on with a new model and optimizer. */
  readonly resumeAt?: number | undefined;
  /** What that checkpoint holds beside the model, the optimizer and the default generator. */
  readonly parts?: ((model: Model) => CheckpointParts) | undefined;
  /** Where the planned run is made; `'cpu'` by default. The standalone run is always on the CPU. */
  readonly device?: DeviceName | undefined;
  /** True by default: both runs are in exact mode, and must give the same bits. */
  readonly exact?: boolean | undefined;
  /** How far a float may be off, as a part of its tensor's size. By default 0 in exact mode, and else set by the dtype. */
  readonly tolerance?: number | undefined;
  /** Of both runs; 0 by default. */
  readonly seed?: number | undefined;
  readonly plugins?: readonly AnyOp[] | undefined;
}

/** A check whose steps a `Trainer` makes. The standalone run has the same micro-batches and precision. */
export interface TrainerCheckOptions<Model extends Module, Target>
  extends
    ModelCheckSetup<Model, { readonly input: unknown; readonly target: Target }>,
    Omit<TrainerOptions<never, Target>, 'loss' | 'stages' | 'plan'> {
  /** The mean loss of a micro-batch. */
  readonly loss: (output: ReturnType<Model['forward']>, target: Target, model: Model) => Tensor;
  readonly stages?: ((mesh: Mesh, model: Model) => readonly Stage[]) | undefined;
}

/** A check whose steps are your own. */
export interface StepCheckOptions<Model extends Module, Batch> extends ModelCheckSetup<Model, Batch> {
  /** Runs the model, and the backward pass if there is one. What it returns is compared. */
  readonly step: (model: Model, batch: Batch) => unknown;
}

/** The first thing in which the planned run differs from the standalone one. */
export interface ModelDifference {
  /** Counted from 0; undefined before the first. */
  readonly step: number | undefined;
  readonly kind: 'output' | 'loss' | 'argument' | 'buffer' | 'field' | 'gradient' | 'parameter' | 'error';
  /** Its path, such as `model.blocks.0.weight.grad` or `batch.input.cache.k`. */
  readonly name: string;
  /** Both values, with the first element that differs and its rank. */
  readonly problem: string;
}

/** What a check of a model did. It is plain data. */
export interface ModelReport {
  readonly steps: number;
  /** How many values of each kind were compared. */
  readonly compared: Readonly<Partial<Record<ModelDifference['kind'], number>>>;
}

/** Either form, checked. */
export type ModelCheck = ModelCheckSetup<Module, unknown> &
  Partial<Omit<TrainerCheckOptions<Module, unknown>, 'batches'> & StepCheckOptions<Module, unknown>>;

/** The trainer checks what is passed on to it. */
const FOR_TRAINER = {
  loss: arg.function('Pass a function of an output, a target and the model').optional(),
  stages: arg.function('Pass a function from the mesh to the stages').optional(),
  microBatches: arg.passed(),
  count: arg.passed(),
  schedule: arg.passed(),
  recompute: arg.passed(),
  computeDType: arg.passed(),
  keepFloat32: arg.passed(),
};

const OPTIONS = optionsOf({
  build: arg.function('Pass a function from the runtime to the model'),
  batches: arg.function('Pass a function from the runtime to a list with a batch for each step'),
  step: arg.function('Pass a function of the model and a batch').optional(),
  mesh: MESH.optional(),
  plan: arg.passed(),
  ...FOR_TRAINER,
  optimizer: arg.function('Pass a function from the model to its optimizer').optional(),
  resumeAt: arg.count.optional(),
  parts: arg.function('Pass a function from the model to parts of a checkpoint').optional(),
  tolerance: arg.amount.optional(),
  ...z.object(SETTINGS).pick({ device: true, exact: true, seed: true, plugins: true }).shape,
});

export function checkedModelOptions(given: unknown): ModelCheck {
  const options = parseOptions(given, OPTIONS);
  const { step, loss, mesh, plan, stages } = options;
  expectArgument('loss', loss, Boolean(loss ?? step), 'Pass a loss for a Trainer, or a step of your own');
  expectArgument('mesh', mesh, Boolean(mesh) || !(plan ?? stages), 'A plan or stages need one, such as { dp: 2 }');
  const unused = step && Object.keys(FOR_TRAINER).find((key) => Reflect.get(options, key) !== undefined);
  if (unused)
    throw new ShardwiseError('INVALID_ARGUMENT', `${unused} is for a Trainer, but step is given. Pass only one.`);
  return options as ModelCheck;
}
