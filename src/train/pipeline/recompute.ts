/** Activation recomputation: a module keeps only its inputs, and runs again in the backward pass. */
import type { Tensor } from '../../core/tensor.js';
import { isFloat } from '../../dtype.js';
import { ShardwiseError } from '../../errors.js';
import { sameItems } from '../../layout/shape.js';
import { reachable, runBackward } from '../../tape/backward.js';
import { LeafNode, Node, type Gradients } from '../../tape/node.js';
import { alias, Saved } from '../../tape/saved.js';
import type { Tape } from '../../tape/tape.js';
import { withReplaced } from '../modules/fields.js';
import type { Module } from '../modules/module.js';
import { mapTensors, tensorsIn } from '../modules/nests.js';
import { LEVEL, wrapForward } from '../modules/wrap.js';
import { fieldsBelow } from './fields-below.js';
import { Inlet } from './inlet.js';
import { ModuleState } from './module-state.js';
import { rememberDraws } from './streams.js';

/** Computes the outputs again from stand-ins for the inputs. */
type Replay = (inputs: readonly Tensor[]) => Tensor[];

function refuse(advice: string): never {
  throw new ShardwiseError('GRADIENT', advice, { op: 'recompute' });
}

class RecomputeNode extends Node {
  override readonly omitsUnused: boolean = true;
  /** The inputs, and then the module's other tensors. */
  readonly #saved: readonly Saved[];

  constructor(
    private readonly tape: Tape,
    name: string,
    inputs: readonly Tensor[],
    saved: readonly Saved[],
    outputs: readonly Tensor[],
    private readonly replay: Replay,
  ) {
    super(
      name,
      inputs.map((input) => tape.edgeOf(input)),
      outputs.map(({ spec }) => spec),
    );
    this.#saved = saved;
  }

  override verify(): void {
    for (const saved of this.#saved) saved.verify(this.name);
  }

  override release(): void {
    for (const saved of this.#saved) saved.release();
  }

  pull(grads: Gradients, needs: readonly boolean[]): Gradients {
    const { tape } = this;
    if (tape.enabled) refuse(`${this.name} has no second derivative. Do not recompute it, or leave out createGraph.`);
    const inputs = this.#saved.slice(0, this.edges.length);
    const inlets = inputs.map(({ tensor }, i) => (needs[i] ? new Inlet(tensor) : undefined));
    const outputs = tape.with(true, () =>
      this.replay(inputs.map(({ tensor }, i) => inlets[i]?.tensor ?? tensor.detach())),
    );
    if (
      outputs.length !== this.outputs.length ||
      outputs.some(({ shape }, k) => !sameItems(shape, this.outputs[k].shape))
    )
      refuse(`${this.name} gave outputs of other shapes when it ran again. Make it depend on its inputs alone.`);

    const used = [...outputs.keys()].filter((k) => grads[k] && outputs[k].requiresGrad);
    const roots = used.map((k) => tape.edgeOf(outputs[k])!);
    const leaves = new Set<Node | undefined>(inlets.map((inlet) => inlet?.leaf));
    if (reachable(roots).some((node) => node instanceof LeafNode && !leaves.has(node)))
      refuse(
        `${this.name} uses a tensor that requires a gradient and is neither an argument nor a parameter. Pass it in.`,
      );
    runBackward(tape, { roots, seeds: used.map((k) => grads[k]!), retainGraph: false, createGraph: false });
    return inlets.map((inlet) => inlet?.takeGradient());
  }
}

/** The first run was not recorded, so whoever read such a field then got a tensor that no gradient flows through. */
function refuseKeptResults(module: Module, name: string, standIns: readonly Tensor[]): void {
  const kept = fieldsBelow(module).find(({ value }) => !value.isLeaf && !standIns.includes(value));
  if (kept)
    refuse(`${name} keeps a result in ${kept.name}, which would get no gradient. Return it, or keep its detach().`);
}

/** Makes a module keep none of its activations. When it runs again it draws the same random numbers. */
export function recomputeModule(module: Module, path: string): void {
  const { sw } = module;
  const { tape } = sw;
  const name = `the recomputed module '${path}'`;
  wrapForward(
    module,
    (next, args) => {
      if (!tape.enabled) return next(...args);
      const all = fieldsBelow(module);
      const fields = all.filter(({ value }) => value.requiresGrad);
      const given = tensorsIn(args);
      const inputs = [...given, ...fields.map(({ value }) => value)];
      if (!inputs.some((input) => input.requiresGrad)) return next(...args);

      const saved = inputs.map((input, i) => new Saved(fields[i - given.length]?.name ?? 'input', input.detach()));
      const withSameDraws = rememberDraws(sw);
      // A copy, since the caller may change its lists before the backward pass.
      const form = mapTensors(args, (_, i) => saved[i].tensor);
      const count = given.length;
      const state = new ModuleState(
        module,
        all.filter(({ value }) => !value.requiresGrad),
      );
      const replay: Replay = (standIns) => {
        const again = (): Tensor[] => {
          const outputs = tensorsIn(withSameDraws(() => next(...mapTensors(form, (_, i) => standIns[i]))));
          refuseKeptResults(module, name, standIns);
          return outputs;
        };
        return state.during(() => withReplaced(fields, (_, i) => standIns[count + i], again));
      };
      const result = tape.with(false, () => next(...args));
      const node = new RecomputeNode(tape, name, inputs, [...saved, ...state.seal()], tensorsIn(result), replay);
      return mapTensors(result, (output, index) => (isFloat(output.dtype) ? alias(output, { node, index }) : output));
    },
    LEVEL.outer - 1,
  );
}
