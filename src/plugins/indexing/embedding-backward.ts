import * as z from 'zod';
import { attr } from '../../core/attr.js';
import { defineOp, type Plan } from '../../core/op.js';
import { widened } from '../../dtype.js';
import { ShardwiseError, show } from '../../errors.js';
import { Layout } from '../../layout/layout.js';
import { range, sameItems } from '../../layout/shape.js';
import { shardedAxes, Spec, wholeDim } from '../../layout/spec.js';
import * as local from '../../local/index.js';
import { slicesAt, write } from './access.js';
import { checkIndexDType } from './addressing.js';
import { ledBy } from './sharding.js';

export const embeddingBackward = defineOp({
  name: 'embeddingBackward',
  summary: 'A table of `rows` rows, laid out as `like`, in which each row of `grad` is added at its index.',
  hidden: true,
  inputs: ['input', 'grad'],
  attrs: {
    rows: attr.length,
    paddingIdx: attr.length.optional(),
    // Unlike `layout`, this leaves the sum over sharded indices pending.
    like: z.custom<Layout>((value) => value instanceof Layout).optional(),
  },
  strided: true,
  tolerance: { epsilons: 64 },
  linear: () => [[1]],

  infer_layout([input, grad], { rows, like }): Plan[] {
    checkIndexDType(input, 'input');
    if (grad.ndim === 0 || !sameItems(grad.shape.slice(0, -1), input.shape))
      throw new ShardwiseError('SHAPE', `grad has shape ${show(grad.shape)}. Give it one row per index.`);
    const { mesh, dtype } = grad;
    const table = Spec.of([rows, grad.shape.at(-1)!], dtype, like?.mesh.key === mesh.key ? like : mesh.layout());
    const leaders = [input, grad].map(({ dims }) => ({ dims, along: range(dims.length) }));
    return [leaders, leaders.toReversed()].map((order) => {
      const sharding = ledBy(order, shardedAxes(table), range(input.ndim));
      const dims = input.shape.map((length, d) => sharding.get(d) ?? wholeDim(length));
      return {
        inputs: [input.with({ dims }), grad.with({ dims: [...dims, table.dims[1]] })],
        outputs: [table.with({ partial: { op: 'sum', axes: dims.flatMap(({ axes }) => axes) } })],
      };
    });
  },

  kernel([input, grad], { paddingIdx }, { device, outputs: [{ shape, offset, dtype }] }) {
    const table = local.full(device, shape, 0, widened(dtype));
    const terms = grad.to(table.dtype).reshape([input.size, shape[1]]);
    write(slicesAt(table, 0, input.to('int64'), offset[0]), terms, 'add');
    const padding = (paddingIdx ?? -1) - offset[0];
    if (padding >= 0 && padding < shape[0]) table.select(0, padding).assign(local.scalar(device, 0, table.dtype));
    return table.to(dtype);
  },

  saves: ['input'],
  vjp(grad, [input], { paddingIdx }, { call }) {
    const rows = call('embedding', [input, grad]);
    return [null, paddingIdx === undefined ? rows : rows.maskedFill(input.eq(paddingIdx).unsqueeze(-1), 0)];
  },

  samples(draw) {
    const [rows, shape] = [draw.int(1, 6), draw.shape({ maxDims: 2 })];
    const input = draw.tensor({ shape, dtype: 'int64', min: 0, max: rows - 1 });
    const grad = draw.tensor({ shape: [...shape, draw.int(0, 4)], dtype: 'float', min: -4, max: 4 });
    return { inputs: [input, grad], attrs: { rows, paddingIdx: draw.bool() ? draw.int(0, rows - 1) : undefined } };
  },
});
