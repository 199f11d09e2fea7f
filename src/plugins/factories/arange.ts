import * as z from 'zod';
import { attr, defineOp, factoryRule, holds, isFloat, ShardwiseError, type DType } from '../../kit.js';

type Bound = number | bigint;

interface Range {
  readonly start: Bound;
  readonly end: Bound;
  readonly step: Bound;
}

const bound = z.union([z.number(), z.bigint()], { error: 'Pass a finite number or a bigint' });

/** Whole bounds are counted in int64, which is exact beyond 2^53. */
function isWhole({ start, end, step }: Range): boolean {
  return [start, end, step].every((value) => holds('int64', value));
}

function lengthOf(range: Range): number {
  const { start, end, step } = range;
  if (Number(step) === 0)
    throw new ShardwiseError('INVALID_ARGUMENT', 'step is 0. Pass a step that leads from start to end.');
  if (step > 0 ? end < start : end > start) {
    throw new ShardwiseError(
      'INVALID_ARGUMENT',
      `step is ${step}, which leads away from end ${end} when start is ${start}. Change its sign.`,
    );
  }
  if (!isWhole(range)) return Math.min(Math.ceil((Number(end) - Number(start)) / Number(step)), Number.MAX_VALUE) + 0;
  const [span, stride] = [BigInt(end) - BigInt(start), BigInt(step)];
  return Number(span / stride + (span % stride === 0n ? 0n : 1n));
}

export const arange = defineOp({
  name: 'arange',
  summary: 'The numbers from `start` up to, but without, `end`, in steps.',
  inputs: [],
  attrs: {
    start: bound.default(0),
    end: bound,
    step: bound.default(1),
    dtype: attr.dtype.exclude(['bool'], { error: 'Use an integer or float dtype' }).optional(),
  },
  signatures: ['end', 'start, end, step'],

  infer_layout(inputs, attrs) {
    const dtype: DType = attrs.dtype ?? (isWhole(attrs) ? 'int64' : 'float32');
    if (!isFloat(dtype) && !(holds('int64', attrs.start) && holds('int64', attrs.step))) {
      throw new ShardwiseError(
        'DTYPE',
        `start is ${attrs.start} and step is ${attrs.step}, but ${dtype} takes whole numbers within int64. Pass a float dtype.`,
      );
    }
    return factoryRule(inputs, [lengthOf(attrs)], dtype, attrs.layout);
  },

  kernel(_inputs, { start, step }, site) {
    const out = site.empty();
    site.device.launch('arange', [out], [start, step, site.outputs[0].offset[0], Number(!isFloat(out.dtype))]);
    return out;
  },

  samples(draw) {
    const dtype = draw.dtype('number');
    const [start, step] = [draw.int(-5, 5), draw.pick(isFloat(dtype) ? [1, -0.25, 0.1, 3] : [1, -1, 3])];
    return { inputs: [], attrs: { start, end: start + step * draw.int(0, 12), step, dtype } };
  },
});
