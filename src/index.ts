import 'reflect-metadata';
import { Container } from 'inversify';
import './api.js';
import { EmbeddedTransport } from './collectives/embedded.js';
import { startedByLauncher } from './collectives/mpi-addon.js';
import { MpiTransport } from './collectives/mpi.js';
import type { Transport } from './collectives/transport.js';
import { Dispatcher } from './core/dispatcher.js';
import { Lockstep } from './core/lockstep.js';
import { Mover } from './core/mover.js';
import type { AnyOp } from './core/op.js';
import { Planner } from './core/planner.js';
import { Registry } from './core/registry.js';
import { Runtime } from './core/runtime.js';
import { installSugar } from './core/sugar.js';
import { LIBRARY, SETTINGS, TOKENS } from './core/tokens.js';
import { ARITHMETIC } from './core/tape/arithmetic.js';
import { Tracer } from './core/tracer.js';
import { checkOptions, ShardwiseError, show, within } from './errors.js';
import * as library from './index.js';
import { MAX_THREADS } from './limits.js';
import { CpuDevice } from './local/cpu.js';
import { installIndexing } from './plugins/indexing/get-set.js';
import * as plugins from './plugins/index.js';
import { gradientArithmetic } from './plugins/shared/gradient-arithmetic.js';

export { EmbeddedTransport, TOKENS };
export type { Collective, Request, Round, Transport } from './collectives/transport.js';
export type { Program } from './collectives/member.js';
export type { Fault } from './collectives/vote.js';
export { attr } from './core/attr.js';
export type { Draw, Sample, SampleTensor } from './core/draw.js';
export type { Nested, TensorData } from './core/nested.js';
export { defineComposite, defineOp } from './core/op.js';
export type {
  AnyOp,
  Backward,
  Gradient,
  CompositeOp,
  DistributedOp,
  ExactHooks,
  Expansion,
  Kernel,
  KernelResult,
  Operand,
  ParsedAttrs,
  Plan,
} from './core/op.js';
export type { GeneratorState, RandomGenerator } from './core/random.js';
export type { Placement, Rank, Site } from './core/rank.js';
export { resultDType } from './core/rules/promotion.js';
export { elementwiseRule, factorRule, factoryRule, reductionRule } from './core/rules/stock.js';
export type { Ops, Runtime } from './core/runtime.js';
export type { BackwardOptions, GradOptions } from './core/tape/requests.js';
export type { Shard, Tensor } from './core/tensor.js';
export type { Fallback, Span, Trace, TracedCollective } from './core/tracer.js';
export { isFloat, type DType, type Scalar } from './dtype.js';
export { ShardwiseError, type ErrorCode } from './errors.js';
export type { Layout } from './layout/layout.js';
export type { Mesh } from './layout/mesh.js';
export { wrapDim } from './layout/shape.js';
export { dynamicDim, shardedAxes, wholeDim, type Dim, type Spec } from './layout/spec.js';
export type { LocalArray } from './local/array.js';
export type { Device } from './local/device.js';
export type { Index } from './plugins/indexing/get-set.js';
export * as local from './local/index.js';
export { loadAddon, type Addon } from './local/plugin-addon.js';
export { Categorical, type CategoricalParameters, type SampleOptions } from './plugins/random/categorical.js';

const BUILT_IN: readonly AnyOp[] = Object.values(plugins);
installSugar(BUILT_IN.filter(({ hidden }) => !hidden));
installIndexing();

export interface RuntimeOptions {
  /** `'auto'`, the default, is MPI when `mpirun` started the process and embedded otherwise. */
  readonly transport?: 'auto' | 'embedded' | 'mpi' | undefined;
  /** Kernel threads of this process. By default the ranks of a host share its cores evenly. */
  readonly threads?: number | undefined;
  /** Of the default random stream. Without one the processes agree on a random seed. */
  readonly seed?: number | bigint | undefined;
  /** Ops to register beside the built-in ones. */
  readonly plugins?: readonly AnyOp[] | undefined;
  /** Makes an op throw rather than move its inputs between ranks. */
  readonly strict?: boolean | undefined;
  /** Makes every result bit-identical on any mesh and layout, standalone included. */
  readonly exact?: boolean | undefined;
  /** Called before the container is resolved, to rebind any of {@link TOKENS}. */
  readonly configure?: ((container: Container) => void) | undefined;
}

function checkRuntimeOptions(options: RuntimeOptions): void {
  checkOptions(options, ['transport', 'threads', 'seed', 'plugins', 'strict', 'exact', 'configure']);
  const expect = (key: keyof RuntimeOptions, valid: boolean, advice: string): void => {
    if (options[key] !== undefined && !valid)
      throw new ShardwiseError('INVALID_ARGUMENT', `${key} is ${show(options[key])}. ${advice}.`);
  };
  const { transport, threads, plugins, strict, exact, configure } = options;
  expect('transport', ['auto', 'embedded', 'mpi'].includes(transport!), "Use 'auto', 'embedded' or 'mpi'");
  expect(
    'threads',
    Number.isInteger(threads) && threads! >= 1 && threads! <= MAX_THREADS,
    `Use a whole number from 1 to ${MAX_THREADS}`,
  );
  expect('plugins', Array.isArray(plugins), 'Pass a list of ops');
  expect('strict', typeof strict === 'boolean', 'Pass true or false');
  expect('exact', typeof exact === 'boolean', 'Pass true or false');
  expect('configure', typeof configure === 'function', 'Pass a function that takes the container');
}

function createTransport(choice: RuntimeOptions['transport'] = 'auto'): Transport {
  return choice === 'mpi' || (choice === 'auto' && startedByLauncher()) ? new MpiTransport() : new EmbeddedTransport();
}

/**
 * A runtime with its own ops, plans and random stream. Under MPI every process must create it.
 * @example const sw = createRuntime({ seed: 0 });
 */
export function createRuntime(options: RuntimeOptions = {}): Runtime {
  return within('createRuntime', () => {
    checkRuntimeOptions(options);
    const container = new Container({ defaultScope: 'Singleton' });
    const { strict = false, exact = false, seed } = options;
    container.bind(SETTINGS).toConstantValue({ strict, exact, seed });
    container.bind(LIBRARY).toConstantValue({ url: import.meta.url, exports: library });
    container.bind(TOKENS.transport).toDynamicValue(() => createTransport(options.transport));
    container
      .bind(TOKENS.device)
      .toDynamicValue(
        (context) => new CpuDevice(options.threads ?? Math.min(context.get(TOKENS.transport).cores, MAX_THREADS)),
      );
    container.bind(ARITHMETIC).toConstantValue(gradientArithmetic);
    container.bind(TOKENS.tracer).to(Tracer);
    container.bind(TOKENS.registry).to(Registry);
    container.bind(TOKENS.dispatcher).to(Dispatcher);
    for (const op of [...BUILT_IN, ...(options.plugins ?? [])]) container.bind(TOKENS.plugin).toConstantValue(op);
    for (const part of [Lockstep, Mover, Planner, Runtime]) container.bind<unknown>(part).toSelf();
    options.configure?.(container);
    return container.get(Runtime);
  });
}
