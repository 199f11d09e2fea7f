/** The gradient of `localMap`: each rank runs the backward pass of its own code. */
import { Tensor } from '../../core/tensor.js';
import type { LocalArray } from '../../device/array.js';
import { ShardwiseError } from '../../errors.js';
import { sizeOf } from '../../layout/shape.js';
import { shardedAxes, type Spec } from '../../layout/spec.js';
import { full } from '../../local/create.js';
import { runBackward } from '../../tape/backward.js';
import { Node, type Edge, type Gradients } from '../../tape/node.js';
import { settledIn } from '../../tape/sums.js';
import type { Tape } from '../../tape/tape.js';

/** The ends of the graph that one rank recorded. */
export interface LocalGraph {
  readonly rank: number;
  readonly inputs: readonly (Edge | undefined)[];
  readonly outputs: readonly (Edge | undefined)[];
}

const usedAxes = (spec: Spec): string[] => [...shardedAxes(spec), ...(spec.partial?.axes ?? [])];

export class LocalNode extends Node {
  #graphs: readonly LocalGraph[] | undefined;
  /** The axes along which the ranks do different work. Along the others they repeat each other. */
  readonly #varying: readonly string[];

  constructor(
    private readonly tape: Tape,
    edges: readonly (Edge | undefined)[],
    private readonly inputs: readonly Spec[],
    outputs: readonly Spec[],
    graphs: readonly LocalGraph[],
  ) {
    super('localMap', edges, outputs);
    this.#graphs = graphs;
    this.#varying = [...new Set([...inputs, ...outputs].flatMap(usedAxes))];
  }

  override verify(): void {
    if (!this.#graphs) throw refusal('was freed by an earlier backward pass. Pass retainGraph: true to that one');
    if (this.outputs.some(({ partial }) => partial && partial.op !== 'sum'))
      throw refusal('cannot pass a pending max or min. Shard the terms along a new dim, and reduce that');
  }

  override release(): void {
    this.#graphs = undefined;
  }

  pull(grads: Gradients, needs: readonly boolean[]): Gradients {
    if (this.tape.enabled) throw refusal('cannot be differentiated again. Leave createGraph out');
    const seeds = grads.map((grad, k) => grad && settledIn(grad, this.outputs[k]).shards());
    const found = this.#graphs!.map((graph, r) =>
      this.#pullLocal(
        graph,
        seeds.map((shards) => shards?.[r].local),
        needs,
      ),
    );
    return this.inputs.map((input, i) => {
      if (!needs[i]) return undefined;
      const own = shardedAxes(input);
      const spec = input.with({ partial: { op: 'sum', axes: this.#varying.filter((axis) => !own.includes(axis)) } });
      const { home } = grads.find(Boolean)!;
      // A rank whose code did not use the input still takes part in the sum.
      const shards = this.#graphs!.map(
        ({ rank }, r): LocalArray =>
          found[r][i]?.ready().locals[0].clone(spec.heldDType) ??
          full(home.mover.deviceOf(spec.mesh, rank), spec.boxOf(rank).shape, 0, spec.heldDType),
      );
      return Tensor.owning(home, spec, shards);
    });
  }

  #pullLocal({ rank, inputs, outputs }: LocalGraph, grads: Gradients, needs: readonly boolean[]): Gradients {
    const seeded = [...outputs.keys()].filter((k) => {
      const spec = this.outputs[k];
      // Of the replicas of an output one alone passes its gradient on, or the sum would count it several times.
      const replicas = this.#varying.filter((axis) => !usedAxes(spec).includes(axis));
      return outputs[k] && grads[k] && sizeOf(grads[k].shape) > 0 && spec.mesh.indexOf(rank, replicas) === 0;
    });
    const wanted = [...inputs.keys()].filter((i) => needs[i]);
    const found = runBackward(this.tape, {
      roots: seeded.map((k) => outputs[k]!),
      seeds: seeded.map((k) => grads[k]!),
      targets: wanted.map((i) => inputs[i]!),
      retainGraph: true,
      createGraph: false,
    });
    return inputs.map((_, i) => found[wanted.indexOf(i)]);
  }
}

function refusal(problem: string): ShardwiseError {
  return new ShardwiseError('GRADIENT', `the gradient of localMap ${problem}.`);
}
