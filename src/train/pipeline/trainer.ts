import { Tensor } from '../../core/tensor.js';
import type { Scalar } from '../../dtype.js';
import { checkOptions, ShardwiseError, show, within } from '../../errors.js';
import { lengthsOf } from '../../layout/cuts.js';
import { checkSizes, expectArgument } from '../modules/checks.js';
import { checkModule, modulePaths, type Module } from '../modules/module.js';
import { mapTensors } from '../modules/nests.js';
import type { ParallelPlan } from '../parallel/parallelize.js';
import { matching } from '../parallel/patterns.js';
import { checkMicroBatches, cutsOf, split, type MicroBatches } from './micro-batches.js';
import { place } from './placement.js';
import { computeIn } from './precision.js';
import { recomputeModule } from './recompute.js';
import { Run, type MicroBatch, type Part } from './run.js';
import { actionsOf, type Schedule } from './schedule.js';
import { arrangementOf, checkStages, forwardOf, type Stage } from './stages.js';
import { keyStreams, Streams } from './streams.js';
import { withTiesCut } from './ties.js';

export interface TrainerOptions<Output = Tensor, Target = Tensor> {
  /** The mean loss of a micro-batch, as a tensor with one element. */
  readonly loss: (output: Output, target: Target) => Tensor;
  /** How many micro-batches a batch is cut into, by default 1; or the rows of each. */
  readonly microBatches?: MicroBatches | undefined;
  /** What `loss` divides by in a micro-batch, such as its tokens that are not ignored. By default its rows. */
  readonly count?: ((target: Target) => Scalar) | undefined;
  /** Without them there is no pipeline. */
  readonly stages?: readonly Stage[] | undefined;
  /** The styles within the stages, as `parallelize` takes them. Each applies on its module's stage's mesh. */
  readonly plan?: ParallelPlan | undefined;
  /** By default `'1f1b'`, or `'interleaved'` if stages share meshes. */
  readonly schedule?: Schedule | undefined;
  /** Patterns of the modules that keep only their inputs, and run again in the backward pass. */
  readonly recompute?: readonly string[] | undefined;
  /** The model computes in it. Parameters, their gradients and the loss stay float32. */
  readonly computeDType?: 'bfloat16' | 'float32' | undefined;
}

const asNumber = (value: Scalar): number => (typeof value === 'bigint' ? Number(value) : (value as number));

const OPTIONS = ['loss', 'microBatches', 'count', 'stages', 'plan', 'schedule', 'recompute', 'computeDType'];

/**
 * Computes the gradients of a batch, in micro-batches and through the stages of a pipeline. It sets the model up in
 * place, and adds no field to it.
 * @example const loss = new Trainer(model, { loss, microBatches: 4 }).accumulate(step, input, target);
 */
export class Trainer<Output = Tensor, Target = Tensor> {
  readonly #model: Module;
  readonly #options: TrainerOptions<Output, Target>;
  readonly #stages: readonly Stage[];
  readonly #parts: readonly Part[];
  readonly #arrangement: ReturnType<typeof arrangementOf>;

  constructor(model: Module, options: TrainerOptions<Output, Target>) {
    const recomputed = within('Trainer', () => checked(model, options));
    const { stages = [], plan = {}, schedule, computeDType } = options;
    const arrangement = within('Trainer', () => arrangementOf(stages, schedule));
    this.#model = model;
    this.#options = { ...options };
    this.#stages = stages.map((stage) => ({ ...stage, modules: [...stage.modules] }));
    this.#arrangement = stages.length > 0 ? arrangement : { meshes: [0], schedule: '1f1b' };
    this.#parts =
      stages.length > 0
        ? this.#stages.map((stage) => ({ mesh: stage.mesh, forward: forwardOf(model, stage) }))
        : [{ mesh: undefined, forward: (input): unknown => model.forward(input as never) }];

    if (stages.length > 0) within('Trainer', () => place(model, this.#stages, plan));
    keyStreams(model);
    for (const [module, path] of recomputed) recomputeModule(module, path);
    if (computeDType === 'bfloat16') computeIn(model, computeDType);
  }

  /**
   * Adds the gradients of a batch's mean loss to the parameters, and returns that loss. `input` and `target` are tensors,
   * or lists or objects of them, with the batch along dim 0. `step` and the runtime's seed key the random draws. Collective.
   */
  accumulate(step: number, input: unknown, target: Target): Tensor {
    const { tape, lockstep, home } = this.#model.sw;
    const microBatches = within('accumulate', () => {
      lockstep.requireEveryProcess('a training step');
      checkSizes({ step });
      if (!tape.enabled) throw new ShardwiseError('GRADIENT', 'it was called inside sw.noGrad. Call it outside.');
      return this.#cut(step, input, target);
    });
    const { schedule, meshes } = this.#arrangement;
    const actions = actionsOf(schedule, meshes, microBatches.length);
    return withTiesCut(this.#model, this.#stages, () =>
      new Run(tape, home.scopes, this.#parts, microBatches).perform(actions),
    );
  }

  #cut(step: number, input: unknown, target: Target): MicroBatch[] {
    const { microBatches = 1, count } = this.#options;
    const cuts = cutsOf([input, target], microBatches);
    const [inputs, targets] = [split(input, cuts, this.#parts[0].mesh), split(target, cuts, this.#parts.at(-1)!.mesh)];
    const counts = count ? targets.map((each) => asNumber(count(each))) : lengthsOf(cuts);
    const total = counts.reduce((a, b) => a + b);
    const valid = counts.every((each) => Number.isFinite(each) && each >= 0) && total > 0;
    expectArgument(
      'the list of what count returned',
      counts,
      valid,
      'Return numbers that are 0 or more, and not all 0',
    );
    // The mean of nothing is NaN, which no weight would cancel.
    return [...counts.keys()]
      .filter((i) => counts[i] > 0)
      .map((i) => ({
        input: inputs[i],
        streams: Streams.of(this.#model.sw, step, i),
        loss: (output) => this.#lossOf(output as Output, targets[i]).mul(counts[i] / total),
      }));
  }

  #lossOf(output: Output, target: Target): Tensor {
    const { loss, computeDType } = this.#options;
    const value: unknown = loss(
      mapTensors(output, (x) => (x.dtype === computeDType ? x.to('float32') : x)),
      target,
    );
    if (value instanceof Tensor && value.numel() === 1 && value.requiresGrad) return value;
    const advice = `loss returned ${value instanceof Tensor ? value.spec : show(value)}. Return one element that depends on a parameter.`;
    throw new ShardwiseError('GRADIENT', advice, { op: 'accumulate' });
  }
}

/** Checks the options before the model is changed, and returns the modules to recompute with their paths. */
function checked<Output, Target>(model: Module, options: TrainerOptions<Output, Target>): Map<Module, string> {
  checkModule('model', model);
  checkOptions(options, OPTIONS);
  const { loss, count, microBatches = 1, stages, plan, recompute = [], computeDType = 'float32' } = options;
  expectArgument('loss', loss, typeof loss === 'function', 'Pass a function of an output and a target');
  expectArgument('count', count, count === undefined || typeof count === 'function', 'Pass a function of a target');
  expectArgument(
    'computeDType',
    computeDType,
    ['bfloat16', 'float32'].includes(computeDType),
    "Use 'bfloat16' or 'float32'",
  );
  expectArgument(
    'recompute',
    recompute,
    Array.isArray(recompute) && recompute.every((each) => typeof each === 'string'),
    "Pass a list of patterns, as in ['blocks.*']",
  );
  checkMicroBatches(microBatches);
  if (stages !== undefined) checkStages(model, stages);
  else expectArgument('plan', plan, plan === undefined, 'Give stages too, or pass it to parallelize');
  const paths = modulePaths(model);
  return new Map(recompute.flatMap((pattern) => matching(pattern, paths)).map(([path, module]) => [module, path]));
}
