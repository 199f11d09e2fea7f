import { Tensor } from '../../core/tensor.js';
import { checkOptions, ShardwiseError, show, within } from '../../errors.js';
import { range, wrapDim } from '../../layout/shape.js';
import { checkNonNegative, checkSizes, expectArgument } from './checks.js';
import { isParameter, withReplaced } from './fields.js';
import { checkModule, type Module } from './module.js';
import { LEVEL, wrapForward } from './wrap.js';

export interface SpectralNormOptions {
  /** The parameter's field. By default `'weight'`. */
  readonly name?: string | undefined;
  /** Steps of the power iteration in each training call. By default 1. */
  readonly nPowerIterations?: number | undefined;
  /** The least norm that a vector is divided by. By default 1e-12. */
  readonly eps?: number | undefined;
  /** The dim of the outputs. By default 0. */
  readonly dim?: number | undefined;
}

type Fields = Record<string, Tensor>;

/** Per module and parameter name, the function that takes the norm off. */
const removers = new WeakMap<Module, Map<string, () => void>>();

function unit(vector: Tensor, eps: number): Tensor {
  return vector.div(vector.norm().clampMin(eps));
}

function asMatrix(weight: Tensor, dim: number): Tensor {
  return weight.permute([dim, ...range(weight.ndim).filter((d) => d !== dim)]).reshape([weight.shape[dim], -1]);
}

/**
 * Makes `forward` see a parameter divided by its largest singular value, which power iteration estimates without
 * gathering it. The field keeps the undivided parameter, and the vectors are the buffers `weightU` and `weightV`.
 */
export function spectralNorm<Target extends Module>(module: Target, options: SpectralNormOptions = {}): Target {
  return within('spectralNorm', () => {
    checkModule('module', module);
    checkOptions(options, ['name', 'nPowerIterations', 'eps', 'dim']);
    const { name = 'weight', nPowerIterations = 1, eps = 1e-12 } = options;
    const [{ sw }, fields, uKey, vKey] = [module, module as unknown as Fields, `${name}U`, `${name}V`];
    const original = fields[name];
    const isWeight = original instanceof Tensor && isParameter(original) && original.ndim > 0 && original.numel() > 0;
    expectArgument('name', name, isWeight, 'Name a parameter of the module that has dims and elements');
    checkSizes({ nPowerIterations }, 1);
    checkNonNegative('eps', eps);
    const dim = wrapDim(options.dim ?? 0, original.ndim);
    if (uKey in module || vKey in module) {
      const advice = `the module has ${show(uKey)} or ${show(vKey)} already. Apply it once to each parameter.`;
      throw new ShardwiseError('INVALID_ARGUMENT', advice);
    }

    const { dtype, shape, spec } = original;
    const start = (length: number): Tensor => unit(sw.randn([length], { dtype, layout: spec.mesh.layout() }), eps);
    [fields[uKey], fields[vKey]] = [start(shape[dim]), start(original.numel() / shape[dim])];

    const normalized = (weight: Tensor, iterations: number): Tensor => {
      const [matrix, u, v] = [asMatrix(weight, dim), fields[uKey], fields[vKey]];
      sw.noGrad(() => {
        for (let i = 0; i < iterations; i++) {
          v.copy_(unit(matrix.t().mv(u.to(weight.dtype)), eps));
          u.copy_(unit(matrix.mv(v.to(weight.dtype)), eps));
        }
      });
      // Copies, since a second call may write the vectors before the backward pass of this one.
      const [left, right] = [u, v].map((vector) => vector.clone().to(weight.dtype));
      return weight.div(left.dot(matrix.mv(right)));
    };
    const unwrap = wrapForward(
      module,
      (next, args) =>
        withReplaced(
          [{ holder: fields, key: name }],
          (weight) => normalized(weight, module.training ? nPowerIterations : 0),
          () => next(...args),
        ),
      LEVEL.derive,
    );
    const remove = (): void => {
      sw.noGrad(() => fields[name].copy_(normalized(fields[name], 0)));
      unwrap();
      for (const key of [uKey, vKey]) Reflect.deleteProperty(fields, key);
    };
    removers.set(module, (removers.get(module) ?? new Map<string, () => void>()).set(name, remove));
    return module;
  });
}

/** Writes the divided value into the parameter, and takes the norm and its buffers off the module. */
export function removeSpectralNorm<Target extends Module>(module: Target, name: string = 'weight'): Target {
  return within('removeSpectralNorm', () => {
    checkModule('module', module);
    const remove = removers.get(module)?.get(name);
    expectArgument('name', name, remove !== undefined, 'Name a parameter that spectralNorm was applied to');
    remove!();
    removers.get(module)!.delete(name);
    return module;
  });
}
