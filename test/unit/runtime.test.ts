import { describe, expect, it, vi } from 'vitest';
import {
  createRuntime,
  defineOp,
  elementwiseRule,
  EmbeddedTransport,
  TOKENS,
  type Round,
  type RuntimeOptions,
  type Runtime,
  type Tensor,
} from '../../src/index.js';
import { assertRefuses, count } from '../suites/suite.js';

const twice = (name = 'twice') =>
  defineOp({
    name,
    inputs: ['input'],
    infer_layout: (inputs) => elementwiseRule(inputs),
    kernel: ([x], _attrs, site) => site.call('add', [x, x]),
  });

describe('createRuntime', () => {
  it.each([
    { transport: 'tcp' },
    { threads: 0 },
    { threads: 1.5 },
    { strict: 1 },
    { seed: 0.5 },
    { plugins: {} },
    { thread: 1 },
    null,
  ])('refuses %j', (options) =>
    assertRefuses(() => createRuntime(options as RuntimeOptions), 'INVALID_ARGUMENT', /^createRuntime: /),
  );

  it('sends every collective through a transport that was rebound', () => {
    const rounds: string[] = [];
    class Recording extends EmbeddedTransport {
      override readonly name = 'recording';
      override exchange(round: Round) {
        rounds.push(`${round.op} ${round.requests[0].collective.kind} ${round.requests.length}`);
        return super.exchange(round);
      }
    }
    const sw = createRuntime({
      configure: (container) => void container.rebind(TOKENS.transport).toConstantValue(new Recording()),
    });
    const x = sw.arange(5, { layout: sw.mesh({ a: 3 }).layout('a') });
    expect([sw.transport, x.sum().item(), x.data().length]).toEqual(['recording', 10n, 5]);
    expect(rounds).toEqual(['item allReduce 3', 'data allGather 3']);
  });

  it('gives runtimes that share no ops, tensors or random stream', () => {
    const [one, other] = [createRuntime({ seed: 1, plugins: [twice()] }), createRuntime({ seed: 1 })];
    expect(one.call('twice', [one.tensor(2)]).item()).toBe(4);
    assertRefuses(() => other.call('twice', [other.tensor(2)]), 'UNKNOWN_OP');
    assertRefuses(() => other.add(one.tensor(1), 1), 'INVALID_ARGUMENT', /another runtime/);
    expect(one.randperm(20).data()).toEqual(other.randperm(20).data());
  });
});

describe('the registry', () => {
  it('suggests a near name', () => assertRefuses(() => createRuntime().call('onehot', []), 'UNKNOWN_OP', /oneHot/));

  it('refuses a taken name, unless told to override it, its aliases and its cached plans', () => {
    const sw = createRuntime();
    const x = sw.tensor([1n]);
    expect(x.oneHot().shape).toEqual([1, 2]);
    assertRefuses(() => sw.register(twice('oneHot')), 'DUPLICATE_OP');
    sw.register(twice('oneHot'), { override: true });
    expect([x.oneHot().item(), sw.call('OneHotExt', [x]).item()]).toEqual([2n, 2n]);
  });

  it('refuses what is no op', () => {
    for (const op of [null, {}, { name: 'x' }, { ...twice(), kernel: 1 }, { ...twice(), attrs: { dim: 1 } }]) {
      assertRefuses(() => createRuntime().register(op as never), 'PLUGIN_CONTRACT', /^register: /);
    }
  });
});

describe('the plan cache', () => {
  function counted(sw: Runtime) {
    const infer_layout = vi.fn(twice().infer_layout);
    sw.register({ ...twice(), attrs: undefined, infer_layout });
    return (x: Tensor, attrs?: Record<string, unknown>) => {
      infer_layout.mockClear();
      sw.call('twice', [x], attrs);
      return infer_layout.mock.calls.length;
    };
  }

  it('plans once for equal specs and attributes, and again for any that differ', () => {
    const sw = createRuntime();
    const plans = counted(sw);
    const mesh = sw.mesh({ a: 2, b: 2 });
    const layouts = () => [
      undefined,
      mesh.layout(),
      mesh.layout('a'),
      mesh.layout('b'),
      mesh.layout(['a', 'b']),
      mesh.layout(['b', 'a']),
      mesh.layout('a').withCuts(0, [0, 1, 4]),
      sw.mesh({ b: 2, a: 2 }).layout('a'),
    ];
    const attrs = () => [0, -0, '0', 0n, [1, 2], [[1], 2], [[1, 2]], { a: 1 }, ['a', 1], null].map((k) => ({ k }));
    for (const expected of [1, 0]) {
      for (const layout of layouts()) expect(plans(sw.tensor(count(4), { layout })), `${layout}`).toBe(expected);
      expect(plans(sw.tensor(count(4), { dtype: 'int8' }))).toBe(expected);
      for (const each of attrs()) expect(plans(sw.tensor(1), each)).toBe(expected);
    }
  });

  it('is not fooled by an attribute that the caller changes later', () => {
    const sw = createRuntime();
    const [x, shape] = [sw.arange(6), [2, 3]];
    sw.call('reshape', [x], { shape });
    shape.reverse();
    expect([sw.call('reshape', [x], { shape }).shape, x.reshape(2, 3).shape]).toEqual([
      [3, 2],
      [2, 3],
    ]);
  });

  it('never keeps a length that the data decided', () => {
    const sw = createRuntime();
    const layout = sw.mesh({ a: 2 }).layout('a');
    expect([3n, 8n].map((top) => sw.tensor([0n, top], { layout }).oneHot().shape[1])).toEqual([4, 9]);
  });

  it('stays within its capacity, and plans again what it dropped', () => {
    const sw = createRuntime();
    const plans = counted(sw);
    const { cache } = sw.dispatcher.planner;
    const x = sw.tensor(count(64), { layout: sw.mesh({ a: 64 }).layout('a') });
    const calls = Math.ceil(cache.capacity / 400);
    for (let k = 0; k < calls; k++) {
      plans(x, { k });
      expect(cache.weight).toBeLessThan(1.01 * cache.capacity);
    }
    expect([plans(x, { k: calls - 1 }), plans(x, { k: 0 })]).toEqual([0, 1]);
  });
});

describe('a trace', () => {
  const sw = createRuntime();
  const x = sw.tensor(count(9), { shape: [3, 3], layout: sw.mesh({ a: 3 }).layout('a') });

  it('shows inferring and computing apart, and inferring only the first time', () => {
    const phases = () => sw.trace(() => x.mul(x)).spans.map(({ phase, ranks }) => `${phase} ${ranks}`);
    expect(phases()).toEqual(['infer 0,1,2', 'compute 0', 'compute 1', 'compute 2']);
    expect(phases()).toEqual(['compute 0', 'compute 1', 'compute 2']);
  });

  it('nests, and closes when its function throws', () => {
    const outer = sw.trace(() => {
      expect(() => sw.trace(() => x.full().reshape(2))).toThrow();
      return sw.trace(() => x.data());
    });
    x.data();
    expect([outer, outer.result].map(({ collectives }) => collectives.map(({ op }) => op))).toEqual([
      ['full', 'data'],
      ['data'],
    ]);
  });
});

describe('a tensor', () => {
  const sw = createRuntime();
  const layout = sw.mesh({ a: 2 }).layout('a');

  it('takes its dtype from its data, and gives the data back', () => {
    const data = [[1.5], [true], [2n ** 63n - 1n], Int16Array.of(-3), Float64Array.of(0.1)];
    const tensors = data.map((each) => sw.tensor(each, { layout }));
    expect(tensors.map(({ dtype }) => dtype)).toEqual(['float32', 'bool', 'int64', 'int16', 'float64']);
    expect(tensors.map((x) => x.item())).toEqual(data.map((each) => each[0]));
    expect(sw.tensor([[], []], { layout }).toArray()).toEqual([[], []]);
    expect(sw.tensor([0.1], { dtype: 'bfloat16' }).data()).toEqual(Float32Array.of(0.10009765625));
  });

  it('shares memory with neither its source nor what it returns', () => {
    const whole = layout.mesh.layout();
    for (const buffer of [new ArrayBuffer(12), new SharedArrayBuffer(12)]) {
      const source = new Float32Array(buffer, 4);
      for (const each of [undefined, sw.tensor(0).layout, layout, whole, whole.withPartial('sum', 'a')]) {
        source.set([1, 2]);
        const x = sw.tensor(source, { layout: each });
        source[0] = x.data()[1] = x.shape[0] = 9;
        expect(x.toArray()).toEqual([1, 2]);
      }
    }
  });

  it('refuses data that does not fit, and names the place', () => {
    assertRefuses(() => sw.tensor([[1, 2], [3]]), 'INVALID_ARGUMENT', /^tensor: data\[1\] is \[3\]/);
    assertRefuses(() => sw.tensor([1, 300], { dtype: 'uint8' }), 'DTYPE', /data\[1\] is 300/);
    assertRefuses(() => sw.tensor([1, 2], { shape: [3] }), 'SHAPE');
    assertRefuses(() => sw.tensor([1, 2], { shape: [-1] }), 'SHAPE');
    assertRefuses(() => sw.tensor(1, { layout }), 'LAYOUT');
    assertRefuses(() => sw.tensor([1, 2], { layout: layout.withCuts(0, [0, 1, 3]) }), 'LAYOUT', /End them at 2/);
    assertRefuses(() => sw.tensor([1, 2]).item(), 'SHAPE');
  });

  it('past a limit is refused before anything is allocated', () => {
    assertRefuses(() => sw.tensor(1, { shape: count(17).fill(1) }), 'TOO_LARGE', /at most 16/);
    assertRefuses(() => sw.tensor([], { shape: [0, 2 ** 30, 2 ** 30] }), 'TOO_LARGE');
    assertRefuses(() => sw.arange(2 ** 40, { layout }), 'TOO_LARGE', /shard it over more ranks/);
    assertRefuses(() => sw.tensor([], { shape: [2 ** 26, 0] }).toArray(), 'TOO_LARGE', /data\(\)/);
  });

  it("prints each rank's block, and only the ends of a long one", () => {
    expect(String(sw.arange(3, { layout }))).toBe(
      'Tensor int64[3] (a) on {a: 2}\n  rank 0 [0:1] [0]\n  rank 1 [1:3] [1, 2]',
    );
    expect(String(sw.arange(1000))).toBe('Tensor int64[1000] standalone\n  [0, 1, 2, ..., 997, 998, 999]');
  });
});
