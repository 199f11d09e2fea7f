/** Parameters that several modules hold. */
import type { Tensor } from '../../core/tensor.js';
import { historyOf } from '../../tape/history.js';
import { withReplaced } from '../modules/fields.js';
import type { Module } from '../modules/module.js';
import { fieldsBelow } from './fields-below.js';
import { Inlet } from './inlet.js';
import { movedTo } from './placement.js';
import { stageAt, type Stage } from './stages.js';

/**
 * Runs a step in which each further holder of a tied parameter has a stand-in on its own stage's mesh. Their gradients
 * join the parameter's at the end. So a tie crosses stages once each way, and the order of the sums is the same under
 * every schedule, and without stages.
 */
export function withTiesCut<Result>(model: Module, stages: readonly Stage[], body: () => Result): Result {
  const seen = new Set<Tensor>();
  const further = fieldsBelow(model).filter(({ value }) => value.isLeaf && (seen.has(value) || !seen.add(value)));
  const copies = further.map(({ name, value }) => {
    const mesh = stageAt(stages, name)?.mesh;
    return mesh ? movedTo(mesh, value.detach()) : value;
  });
  const inlets = further.map(({ value }, i) => (value.requiresGrad ? new Inlet(copies[i]) : undefined));
  const result = withReplaced(further, (_, i) => inlets[i]?.tensor ?? copies[i], body);

  const { tape } = model.sw;
  tape.during(false, () =>
    further.forEach(({ value }, i) => {
      const grad = inlets[i]?.takeGradient();
      if (grad) tape.leaves.accumulate(historyOf(value)!.leaf!, grad);
    }),
  );
  return result;
}
