/** Puts a model's parts on their stages' meshes, and moves tensors between those. */
import type { Tensor } from '../../core/tensor.js';
import type { Layout } from '../../layout/layout.js';
import type { Mesh } from '../../layout/mesh.js';
import { withReplaced } from '../modules/fields.js';
import { modulePaths, type Module } from '../modules/module.js';
import { LEVEL, wrapForward } from '../modules/wrap.js';
import { spread, type ParallelPlan } from '../parallel/parallelize.js';
import { fieldsBelow } from './fields-below.js';
import { mapTensors } from '../modules/nests.js';
import { stageAt, type Stage } from './stages.js';

/** A tensor's layout, with the default cuts and those of its axes that `mesh` has. */
export function layoutOn(mesh: Mesh, { spec }: Tensor): Layout {
  return mesh.layout(...spec.dims.map(({ axes }) => axes.filter((axis) => mesh.axes.includes(axis))));
}

/** The tensor itself if it can be used on `mesh`, and otherwise a copy there that is sharded alike. */
export function movedTo(mesh: Mesh, tensor: Tensor): Tensor {
  const own = tensor.spec.mesh;
  return own.isStandalone || own.key === mesh.key ? tensor : tensor.redistribute(layoutOn(mesh, tensor));
}

/** Applies a plan on each stage's mesh. A staged module fetches its inputs and tied weights, so the model can still be called. */
export function place(model: Module, stages: readonly Stage[], plan: ParallelPlan): void {
  spread(model, plan, (path) => stageAt(stages, path)?.mesh);
  for (const [path, module] of modulePaths(model)) {
    const mesh = stages.find(({ modules }) => modules.includes(path))?.mesh;
    if (!mesh || typeof module.forward !== 'function') continue;
    const fetch = (tensor: Tensor): Tensor => movedTo(mesh, tensor);
    const foreign = fieldsBelow(module).filter(({ value }) => value.spec.mesh.key !== mesh.key);
    wrapForward(
      module,
      (next, args) => withReplaced(foreign, fetch, () => next(...mapTensors(args, fetch))),
      LEVEL.outer,
    );
  }
}
