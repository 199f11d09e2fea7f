/** Parameters that several modules hold. */
import type { Tensor } from '../../core/tensor.js';
import { junction } from '../../tape/spans.js';
import { tensorFieldsOf } from '../modules/fields.js';
import type { Module } from '../modules/module.js';
import { aroundForward, LEVEL } from '../modules/wrap.js';
import { fetched } from '../parallel/placement.js';
import { Derivative, withStandIns, type Rule } from '../parallel/stand-ins.js';
import { stageAt, type Stage } from './stages.js';

/**
 * Runs a step in which each further holder of a tied tensor reads a stand-in on its own stage's mesh, where gradients
 * collect until the end. So a tie crosses stages once each way, and the order of the sums is the same under every
 * schedule, and without stages.
 */
export function withTiesCut<Result>(model: Module, stages: readonly Stage[], body: () => Result): Result {
  const { sw } = model;
  const seen = new Set<Tensor>();
  const undos = model.namedModules().flatMap(([path, module]) => {
    const own = new Set(tensorFieldsOf(module).map(({ value }) => value));
    const tied = [...own].filter((tensor) => seen.has(tensor) && !tensor.disposed && !tensor.isStale);
    for (const tensor of own) seen.add(tensor);
    if (tied.length === 0) return [];

    const mesh = stageAt(stages, path)?.mesh;
    const cut = (tensor: Tensor): Derivative =>
      new Derivative(tensor, junction(sw.tape, mesh ? fetched(mesh, tensor) : tensor));
    const standIns = new Map(tied.map((tensor) => [tensor, cut(tensor)]));
    const rule: Rule = (real, outer) => (standIns.get(real)!.isCurrent ? standIns.get(real)!.tensor : outer());
    const around = (call: () => unknown): unknown =>
      withStandIns(sw, (real) => (standIns.has(real) ? rule : undefined), call);
    return aroundForward(module, around, LEVEL.layout + 1);
  });
  try {
    return body();
  } finally {
    for (const undo of undos) undo();
  }
}
