/** The plugin contract as an outside author meets it, through the entry point alone. Its types are tested in `test/package`. */
import { describe, expect, it } from 'vitest';
import {
  attr,
  createRuntime,
  defineComposite,
  defineOp,
  elementwiseRule,
  factorRule,
  factoryRule,
  local,
  reductionRule,
  resultDType,
} from '../../src/index.js';
import { checkOp } from '../../src/testing/index.js';

const blend = defineOp({
  name: 'blend',
  aliases: ['mix'],
  inputs: ['start', 'end'],
  attrs: { weight: attr.number.min(0).default(0.5) },
  infer_layout: (inputs, { layout }) => elementwiseRule(inputs, { layout, dtype: 'float64' }),
  kernel(inputs, { weight }, site) {
    const [start, end] = inputs.map((input) => input.expand(site.outputs[0].shape).read('float64'));
    return site.fromValues(start.map((value, i) => value + weight * (end[i] - value)));
  },
  samples(draw) {
    const shape = draw.shape();
    return { inputs: [draw.tensor({ shape }), draw.tensor({ shape: draw.broadcastable(shape) })] };
  },
});

const peak = defineOp({
  name: 'peak',
  inputs: ['input'],
  attrs: { dim: attr.dims.optional() },
  infer_layout: ([input], { dim }) => reductionRule(input, { dim, reduce: 'max' }),
  kernel: ([input], { dim }) => local.max(input, { dim }),
  samples: (draw) => ({
    inputs: [draw.tensor({ shape: { minDims: 1 } })],
    attrs: { dim: draw.pick([0, -1, undefined]) },
  }),
});

const apply = defineOp({
  name: 'apply',
  inputs: ['matrix', 'vector'],
  infer_layout: (inputs) => factorRule('m k, k -> m', inputs, { reduce: 'sum' }),
  kernel: (inputs, _attrs, site) =>
    site.call('sum', [site.call('mul', inputs)], { dim: 1, dtype: resultDType(site.plan.inputs) }),
  samples(draw) {
    const [m, k] = draw.shape({ minDims: 2, maxDims: 2 });
    return { inputs: [draw.tensor({ shape: [m, k], dtype: 'int32' }), draw.tensor({ shape: [k], dtype: 'int64' })] };
  },
});

describe("an author's op", () => {
  const sw = createRuntime({ plugins: [blend, peak, apply] });
  const mesh = sw.mesh({ dp: 2 });
  const matrix = sw.tensor([1, 2, 3, 6, 5, 4], { shape: [2, 3], layout: mesh.layout(null, 'dp') });

  it('may have a kernel in TypeScript, under the elementwise rule', () => {
    const { result, collectives } = sw.trace(() => sw.call('blend', [matrix, sw.tensor([5, 6, 7])], { weight: 0.25 }));
    expect([...result.data()]).toEqual([2, 3, 4, 5.75, 5.25, 4.75]);
    expect(collectives).toEqual([]);
  });

  it('may leave a reduction pending', () => {
    const result = sw.call('peak', [matrix], { dim: 1 });
    expect(result.layout.partial).toEqual({ op: 'max', axes: ['dp'] });
    expect(result.toArray()).toEqual([3, 6]);
  });

  it('may compose other ops in its kernel, under a rule in factors', () => {
    expect(sw.call('apply', [matrix, sw.tensor([100, 10, 1])]).toArray()).toEqual([123, 654]);
    expect(() => sw.call('apply', [matrix, sw.tensor([1, 2])])).toThrow(/^apply: shapes \[2, 3\] and \[2\] do not fit/);
  });

  it.each([blend, peak, apply])('passes the checker: $name', (op) => {
    expect(checkOp(op, { runs: 60 }).coverage.sharded).toBeGreaterThan(20);
  });

  it('has its attributes checked by their schemas', () => {
    expect(() => sw.call('blend', [1, 2], { weight: -1 })).toThrow(/^blend: weight is -1/);
    expect(() => sw.call('blend', [1, 2], { wieght: 1 })).toThrow('Did you mean weight?');
  });

  it('is suggested for a near name, unless it is hidden', () => {
    sw.register({ ...peak, name: 'peakBackward', hidden: true });
    expect(() => sw.call('Blnd', [])).toThrow(/Did you mean.* blend/);
    expect(() => sw.call('peakBackwards', [])).toThrow(/^(?!.*Did you mean)/);
  });
});

describe('a name that is taken', () => {
  const first = (name: string) => defineComposite({ name, inputs: ['a', 'b'], compose: ([a]) => a });

  it('is an error, whether a name or an alias', () => {
    for (const name of ['blend', 'mix', 'add'])
      expect(() => createRuntime({ plugins: [blend, first(name)] })).toThrow(/already an op.*override: true/);
  });

  it('is replaced by an override: in methods, in aliases, after a cached call, and in that runtime alone', () => {
    const [sw, other] = [createRuntime({ plugins: [blend] }), createRuntime()];
    const x = sw.tensor(1);
    expect([x.add(2).item(), sw.call('mix', [x, 3]).item()]).toEqual([3, 2]);
    for (const name of ['add', 'blend']) sw.register(first(name), { override: true });
    expect([x.add(2).item(), sw.call('mix', [x, 3]).item()]).toEqual([1, 1]);
    expect(other.tensor(1).add(2).item()).toBe(3);
  });
});

it('a bigint keeps its low bits on the way to a narrower integer', () => {
  const low = defineOp({
    name: 'low',
    inputs: [],
    infer_layout: (inputs, { layout }) => factoryRule(inputs, [2], 'int32', layout),
    kernel: (_inputs, _attrs, site) => site.fromValues([2n ** 60n + 4n, -1]),
  });
  expect(
    createRuntime({ plugins: [low] })
      .call('low')
      .toArray(),
  ).toEqual([4, -1]);
});
