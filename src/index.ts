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
import { checkRuntimeOptions, debugOf, timeoutOf, type RuntimeOptions } from './core/options.js';
import { Planner } from './core/planner.js';
import { Registry } from './core/registry.js';
import { Runtime } from './core/runtime.js';
import { installSugar } from './core/sugar.js';
import { LIBRARY, SETTINGS, TOKENS } from './core/tokens.js';
import { ARITHMETIC } from './core/tape/arithmetic.js';
import { Tracer } from './core/tracer.js';
import { within } from './errors.js';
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
export type { RuntimeOptions };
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

function createTransport(options: RuntimeOptions): Transport {
  const { transport = 'auto' } = options;
  const timeout = timeoutOf(options);
  const distributed = transport === 'mpi' || (transport === 'auto' && startedByLauncher());
  return distributed ? new MpiTransport(timeout) : new EmbeddedTransport();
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
    container.bind(SETTINGS).toConstantValue({ strict, exact, seed, debug: debugOf(options) });
    container.bind(LIBRARY).toConstantValue({ url: import.meta.url, exports: library });
    container.bind(TOKENS.transport).toDynamicValue(() => createTransport(options));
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
