import { Tensor } from '../../core/tensor.js';
import { isFloat, widened } from '../../dtype.js';
import { isPlainObject, ShardwiseError, show, within } from '../../errors.js';
import { sameItems } from '../../layout/shape.js';
import { sameDim, type Spec } from '../../layout/spec.js';
import { tapeOf } from '../../tape/requests.js';
import { invalid, requireAmount, requireCount, withDefaults } from './arguments.js';
import { membersOf, type Member, type OptimizerParameters } from './groups.js';

/** `lr`, and for each parameter `<name>.step` and `<name>.<state>`. */
export type OptimizerState = Record<string, Tensor | number>;

/** What tells one optimizer from another. */
export interface Method<Options> {
  readonly name: string;
  readonly defaults: Options;
  /** It takes the parameter, its gradient, the learning rate, the step and then the state. */
  readonly op: string;
  /** Checks a group's options, and gives the op's attributes and the names of the state. */
  configure(options: Options): Configuration;
}

export interface Configuration {
  readonly attrs: Readonly<Record<string, unknown>>;
  readonly state: readonly string[];
}

interface Slot extends Member<unknown> {
  readonly configuration: Configuration;
  step: number;
  /** Made when it is first needed, so that a frozen parameter has none. */
  state: Tensor[] | undefined;
}

/** Updates parameters in place from their gradients. Its state is sharded like them, so a step moves no data. */
export abstract class Optimizer {
  readonly #slots: readonly Slot[];
  readonly #op: string;
  readonly #firstLr: number;
  #lr: number;

  /** @internal */
  protected constructor(method: Method<{ lr: number }>, parameters: OptimizerParameters<object>, given: unknown) {
    this.#op = method.op;
    [this.#lr, this.#slots] = within(method.name, () => {
      const defaults = withDefaults(method.defaults, given);
      const configure = (options: { lr: number }): Configuration => {
        requireAmount('lr', options.lr);
        return method.configure(options);
      };
      configure(defaults);
      const slots = membersOf<{ lr: number }>(parameters, defaults).map((member): Slot => ({
        ...member,
        configuration: configure(member.options),
        step: 0,
        state: undefined,
      }));
      return [defaults.lr, slots] as const;
    });
    this.#firstLr = this.#lr;
  }

  /** The learning rate. When it is set, groups with a rate of their own change in proportion. */
  get lr(): number {
    return this.#lr;
  }

  set lr(value: number) {
    this.#lr = requireAmount('lr', value);
  }

  /** Updates each parameter that has a gradient, and leaves the others and their state alone. Collective. */
  step(): void {
    within('step', () => {
      // Whatever cannot be read throws here, before anything is written.
      const grads = this.#slots.map(({ parameter }) => parameter.ready().grad?.ready());
      this.#slots.forEach((slot, i) => {
        if (!grads[i]) return;
        const { parameter, configuration } = slot;
        const { home } = parameter;
        tapeOf(parameter).with(false, () => {
          const state = setState(slot, stateOf(slot));
          home.call(this.#op, [parameter, grads[i], this.#rateOf(slot), slot.step + 1, ...state], configuration.attrs);
        });
        slot.step++;
      });
    });
  }

  /** Sets every gradient to null. */
  zeroGrad(): void {
    for (const { parameter } of this.#slots) parameter.grad = null;
  }

  /**
   * The state of every parameter, with zeros for one that has had no step. The tensors are not copies: later steps
   * may write to them.
   */
  stateDict(): OptimizerState {
    const entries = this.#slots.flatMap((slot) => [
      [`${slot.name}.step`, slot.step],
      ...stateOf(slot).map((tensor, k) => [`${slot.name}.${slot.configuration.state[k]}`, tensor.detach()]),
    ]);
    return Object.fromEntries([['lr', this.#lr], ...entries]) as OptimizerState;
  }

  /** Copies what {@link stateDict} gave, from any mesh and layout. If it throws, nothing has changed. Collective. */
  loadStateDict(state: Readonly<OptimizerState>): void {
    within('loadStateDict', () => {
      if (!isPlainObject(state)) throw invalid(`state is ${show(state)}. Pass what stateDict() gave`);
      const keysOf = ({ name, configuration }: Slot): string[] => configuration.state.map((key) => `${name}.${key}`);
      requireKeys(state, ['lr', ...this.#slots.flatMap((slot) => [`${slot.name}.step`, ...keysOf(slot)])]);
      const lr = requireAmount('lr', state.lr);
      const steps = this.#slots.map(({ name }) => requireCount(`${name}.step`, state[`${name}.step`]));
      const sources = this.#slots.map((slot) =>
        keysOf(slot).map((key) => requireLike(key, state[key], slot.parameter)),
      );
      const copies = this.#slots.map(({ parameter }, i) => sources[i].map((source) => copyFor(parameter, source)));
      this.#lr = lr;
      this.#slots.forEach((slot, i) => {
        slot.step = steps[i];
        setState(slot, copies[i]);
      });
    });
  }

  #rateOf({ lr }: Slot): number {
    if (lr === undefined) return this.#lr;
    return this.#firstLr === 0 ? lr : lr * (this.#lr / this.#firstLr);
  }
}

/** No scope disposes of a slot's state. */
function setState(slot: Slot, state: Tensor[]): Tensor[] {
  for (const tensor of slot.state ?? []) tensor.holds--;
  for (const tensor of state) tensor.holds++;
  return (slot.state = state);
}

/** A slot's state where its parameter now lies. */
function stateOf({ parameter, configuration, state }: Slot): Tensor[] {
  if (state) return state.map((held) => (liesLike(held.spec, parameter.spec) ? held : copyFor(parameter, held)));
  const attrs = { shape: parameter.shape, dtype: widened(parameter.dtype), layout: parameter.spec.resolved().layout };
  return configuration.state.map(() => parameter.home.call('zeros', [], attrs));
}

function liesLike(state: Spec, { mesh, dims, dtype }: Spec): boolean {
  return (
    state.mesh.key === mesh.key &&
    state.dtype === widened(dtype) &&
    state.ndim === dims.length &&
    dims.every((dim, d) => sameDim(dim, state.dims[d]))
  );
}

function copyFor({ spec, device }: Tensor, source: Tensor): Tensor {
  return source.detach().reshape(spec.shape).redistribute(spec.resolved().layout).to(widened(spec.dtype), { device });
}

function requireKeys(state: object, wanted: readonly string[]): void {
  const known = new Set(wanted);
  const missing = wanted.filter((key) => !Object.hasOwn(state, key));
  const extra = Object.keys(state).filter((key) => !known.has(key));
  const told = (verb: string, keys: string[]): string[] =>
    keys.length === 0 ? [] : [`${verb} ${show(keys[0])}${keys.length > 1 ? ` and ${keys.length - 1} more` : ''}`];
  const problems = [...told('lacks', missing), ...told('has the unknown', extra)];
  if (problems.length > 0)
    throw invalid(`the state ${problems.join(', and ')}. Load that of the same optimizer over the same parameters`);
}

function requireLike(key: string, value: unknown, parameter: Tensor): Tensor {
  if (!(value instanceof Tensor)) throw invalid(`${key} is ${show(value)}. Pass a tensor`);
  if (value.home.runtime !== parameter.home.runtime)
    throw invalid(`${key} belongs to another runtime. Make it again from its data with this runtime's tensor()`);
  if (isFloat(value.dtype) && sameItems(value.shape, parameter.shape)) return value.ready();
  throw new ShardwiseError(
    isFloat(value.dtype) ? 'SHAPE' : 'DTYPE',
    `${key} is ${value.dtype}${show(value.shape)}. Pass floats in its parameter's shape, ${show(parameter.shape)}.`,
  );
}
