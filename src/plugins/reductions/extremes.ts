import { defineOp, type DistributedOp } from '../../core/op.js';
import { reductionRule } from '../../core/rules/stock.js';
import { ShardwiseError, show } from '../../errors.js';
import * as local from '../../local/index.js';

function extreme(name: 'max' | 'min', summary: string): DistributedOp<object, readonly ['input']> {
  return defineOp({
    name,
    summary,
    inputs: ['input'],
    strided: true,
    infer_layout([input]) {
      if (input.size > 0) return reductionRule(input, { reduce: name });
      throw new ShardwiseError(
        'SHAPE',
        `input has shape ${show(input.shape)}, so there is no element to return. Check for that first.`,
      );
    },
    kernel: ([input]) => local[name](input),
    samples: (draw) => ({ inputs: [draw.tensor()] }),
  });
}

export const max = extreme('max', 'The greatest element. NaN wins.');
export const min = extreme('min', 'The least element. NaN wins.');
