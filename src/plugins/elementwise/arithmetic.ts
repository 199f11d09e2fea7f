import type { Draw, Sample } from '../../core/draw.js';
import { defineOp, type DistributedOp } from '../../core/op.js';
import { elementwiseRule } from '../../core/rules/stock.js';
import { isFloat } from '../../dtype.js';
import { dtypeCode } from '../../local/array.js';

type Binary = DistributedOp<object, readonly ['input', 'other']>;

function binarySamples(draw: Draw): Sample {
  const shape = draw.shape();
  const input = draw.tensor({ shape: draw.broadcastable(shape) });
  const other = draw.tensor({ shape: draw.broadcastable(shape), dtype: draw.bool() ? 'all' : input.dtype });
  return { inputs: [input, draw.int(0, 4) < 4 ? other : draw.pick([2, -3, 0.5, true, Infinity])] };
}

function binary(name: string, summary: string, linear: Binary['linear']): Binary {
  return defineOp({
    name,
    summary,
    inputs: ['input', 'other'],
    strided: true,
    linear,
    infer_layout: (inputs, { layout }) => elementwiseRule(inputs, { layout }),
    kernel([a, b], _attrs, site) {
      const out = site.empty();
      site.device.run(name, [out, a, b], [dtypeCode(out.dtype)]);
      return out;
    },
    samples: binarySamples,
  });
}

export const add = binary('add', 'The elementwise sum.', () => [[0, 1]]);

// A term may be 0 where the sum is not, so a float factor that could be infinite would turn the sum into NaN.
export const mul = binary('mul', 'The elementwise product.', (inputs) =>
  [[0], [1]].filter(([i]) => !isFloat(inputs[1 - i].dtype) || inputs[1 - i].scalar === 'finite'),
);
