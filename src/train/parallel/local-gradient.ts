/** The gradient of `localMap`: each rank runs the backward pass of its own code. */
import { markedAsMadeFrom } from '../../core/marks.js';
import { Tensor } from '../../core/tensor.js';
import type { LocalArray } from '../../device/array.js';
import { ShardwiseError } from '../../errors.js';
import { sizeOf } from '../../layout/shape.js';
import { shardedAxes, type Spec } from '../../layout/spec.js';
import { full } from '../../local/create.js';
import type { CustomGradient, Subgraph } from '../../tape/custom.js';
import type { Gradients } from '../../tape/node.js';
import { settledIn } from '../../tape/sums.js';
import type { Tape } from '../../tape/tape.js';

/** What one rank recorded. */
export interface LocalGraph {
  readonly rank: number;
  readonly graph: Subgraph;
}

const usedAxes = (spec: Spec): string[] => [...shardedAxes(spec), ...(spec.partial?.axes ?? [])];

export class LocalGradient implements CustomGradient {
  /** The axes along which the ranks do different work. Along the others they repeat each other. */
  readonly #varying: readonly string[];

  constructor(
    private readonly tape: Tape,
    private readonly inputs: readonly Spec[],
    private readonly outputs: readonly Spec[],
    private readonly graphs: readonly LocalGraph[],
  ) {
    this.#varying = [...new Set([...inputs, ...outputs].flatMap(usedAxes))];
  }

  verify(): void {
    if (this.outputs.some(({ partial }) => partial && partial.op !== 'sum'))
      throw refusal('cannot pass a pending max or min. Shard the terms along a new dim, and reduce that');
  }

  pull(grads: Gradients, needs: readonly boolean[]): Gradients {
    if (this.tape.enabled) throw refusal('cannot be differentiated again. Leave createGraph out');
    const seeds = grads.map((grad, k) => grad && settledIn(grad, this.outputs[k]).shards());
    const found = this.graphs.map((graph, r) =>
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
      const shards = this.graphs.map(
        ({ rank }, r): LocalArray =>
          found[r][i]?.ready().locals[0].clone(spec.heldDType) ??
          full(home.mover.deviceOf(spec.mesh, rank), spec.boxOf(rank).shape, 0, spec.heldDType),
      );
      return markedAsMadeFrom(
        Tensor.owning(home, spec, shards),
        'localMap',
        grads.filter((grad) => grad !== undefined),
      );
    });
  }

  #pullLocal({ rank, graph }: LocalGraph, grads: Gradients, needs: readonly boolean[]): Gradients {
    const seeds = grads.map((grad, k) => {
      const spec = this.outputs[k];
      // Of the replicas of an output one alone passes its gradient on, or the sum would count it several times.
      const replicas = this.#varying.filter((axis) => !usedAxes(spec).includes(axis));
      return grad && sizeOf(grad.shape) > 0 && spec.mesh.indexOf(rank, replicas) === 0 ? grad : undefined;
    });
    return graph.pull(seeds, needs);
  }
}

function refusal(problem: string): ShardwiseError {
  return new ShardwiseError('GRADIENT', `the gradient of localMap ${problem}.`);
}
