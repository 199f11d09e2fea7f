/** How the GPT is spread over the axes `dp`, `tp` and `pp`. The model knows nothing of it. */
import type { Mesh } from 'shardwise';
import {
  columnParallel,
  dataParallel,
  fullySharded,
  rowParallel,
  vocabParallel,
  type ParallelPlan,
  type Stage,
} from 'shardwise/train';

export function planFor(mesh: Mesh, fsdp: boolean): ParallelPlan {
  const data = mesh.axes.includes('dp') && { '': fsdp ? fullySharded('dp') : dataParallel('dp') };
  const tensor = mesh.axes.includes('tp') && {
    'embed.tokens': vocabParallel('tp'),
    'blocks.*.{attention.q,attention.k,attention.v,up}': columnParallel('tp'),
    'blocks.*.{attention.out,down}': rowParallel('tp'),
    head: columnParallel('tp'),
  };
  return { ...data, ...tensor };
}

/** Deals the blocks out evenly, to `rounds` stages for each position on `pp`. */
export function stagesFor(mesh: Mesh, layers: number, rounds: number): Stage[] {
  const count = mesh.shape.pp * rounds;
  if (layers < count)
    throw new RangeError(`there are ${count} stages and ${layers} layers. Raise --layers, or lower pp.`);
  const blocks = Array.from({ length: layers }, (_, i) => `blocks.${i}`);
  const cut = (id: number): number => Math.floor((id * layers) / count);
  return Array.from({ length: count }, (_, id) => ({
    id,
    mesh: mesh.slice({ pp: id % mesh.shape.pp }),
    modules: [
      ...(id === 0 ? ['embed'] : []),
      ...blocks.slice(cut(id), cut(id + 1)),
      ...(id === count - 1 ? ['norm', 'head'] : []),
    ],
  }));
}
