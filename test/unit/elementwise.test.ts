import { describe, expect, test } from 'vitest';
import { usableSimds } from '../../src/device/cpu/addon.js';
import { createRuntime, type DType, type Tensor } from '../../src/index.js';
import { mul, neg } from '../../src/plugins/index.js';
import { erfc, SMOOTH } from '../reference/real-functions.js';
import { runtimeOn } from '../simd.js';

const sw = createRuntime({ transport: 'embedded', threads: 3 });
const mesh = sw.mesh({ dp: 3 });
const of = (dtype: DType, ...values: (number | bigint)[]) => sw.tensor(values, { dtype });
const floats = (...values: number[]) => of('float32', ...values);
const sharded = (x: Tensor) => x.redistribute(mesh.layout('dp'));
const said = (x: Tensor) => [x.dtype, x.toArray()];
const kinds = (run: () => unknown) => sw.trace(run).collectives.map(({ kind }) => kind);

describe("values and dtypes are PyTorch's", () => {
  const [bytes, small, bools] = [of('uint8', 3, 200), of('int8', 3, -2), of('bool', 1, 0)];

  test.each<[string, () => Tensor, DType, unknown[]]>([
    ['a scalar wraps into an integer tensor', () => small.add(300), 'int8', [47, 42]],
    ['also where it is compared', () => bytes.eq(456), 'bool', [false, true]],
    ['a fraction makes integers float32', () => small.add(2.5, { alpha: 0.5 }), 'float32', [4.25, -0.75]],
    ['a factor keeps float32 precision beside float16', () => of('float16', 1e-3).mul(1e5), 'float16', [100.0625]],
    ['a compared scalar is rounded to float16', () => of('float16', 0.1).eq(0.1), 'bool', [true]],
    ['an integer tensor is rounded to float16', () => of('int64', 2049).add(of('float16', 1)), 'float16', [2048]],
    ['int64 is compared exactly', () => of('int64', 2n ** 53n + 1n).gt(2n ** 53n), 'bool', [true]],
    ['bools add as or', () => bools.add(bools, { alpha: 2 }), 'bool', [true, false]],
    ['bools divide as floats', () => bools.div(bools), 'float32', [1, NaN]],
    ['integers have float roots', () => of('int32', 4, 9).sqrt(), 'float32', [2, 3]],
    ['the square of bools is int64', () => bools.square(), 'int64', [1n, 0n]],
    ['floor division rounds down', () => small.div(-2, { roundingMode: 'floor' }), 'int8', [-2, 1]],
    ['truncating division rounds to zero', () => small.div(-2, { roundingMode: 'trunc' }), 'int8', [-1, 1]],
    ['the least integer over -1 wraps', () => of('int64', -(2n ** 63n)).floorDivide(-1), 'int64', [-(2n ** 63n)]],
    ['and has no remainder', () => of('int32', -(2 ** 31)).remainder(-1), 'int32', [0]],
    ['floor division does not round up first', () => of('float64', 1).floorDivide(0.1), 'float64', [9]],
    ['floats over infinity', () => floats(1.5, -2).floorDivide(Infinity), 'float32', [0, -1]],
    ["remainder has the divisor's sign", () => floats(1.5, -2, -4).remainder(4), 'float32', [1.5, 2, -0]],
    ["fmod has the dividend's sign", () => small.fmod(-4), 'int8', [3, -2]],
    [
      'negative integer powers',
      () => of('int32', 1, -1, -1, 2).pow(of('int32', -1, -1, -2, -1)),
      'int32',
      [1, -1, 1, 0],
    ],
    ['a plain exponent of 0.5 is a root', () => floats(-Infinity, -0).pow(0.5), 'float32', [NaN, -0]],
    ['a tensor of 0.5 is not', () => floats(-Infinity, -0).pow(floats(0.5)), 'float32', [Infinity, 0]],
    ['a scalar may be the base', () => sw.pow(2, small), 'int8', [8, 0]],
    ['long shifts empty a number', () => small.bitwiseLeftShift(9), 'int8', [0, 0]],
    ['but keep its sign', () => small.bitwiseRightShift(-1), 'int8', [0, -1]],
    ['ties round to even', () => floats(0.5, 1.5, -2.5).round(), 'float32', [0, 2, -2]],
    ['also in hundreds', () => floats(1250).round({ decimals: -2 }), 'float32', [1200]],
    ['NaN has no sign', () => floats(NaN, -0, -3).sign(), 'float32', [0, 0, -1]],
    ['relu keeps NaN', () => floats(NaN, -0, -3).relu(), 'float32', [NaN, -0, 0]],
    ['a bound by name promotes', () => small.clamp({ min: 0.5 }), 'float32', [3, 0.5]],
    ['max wins where bounds cross', () => floats(0, 5).clamp(3, 1), 'float32', [1, 1]],
    ['a NaN bound wins', () => floats(0).clamp(NaN), 'float32', [NaN]],
    ['where takes two scalars', () => sw.where(bools, 1, 2.5), 'float32', [1, 2.5]],
    ['maskedFill keeps the dtype', () => small.maskedFill(bools, 1.7), 'int8', [1, -2]],
    ["nanToNum uses the dtype's limits", () => of('float16', Infinity, NaN).nanToNum(), 'float16', [65504, 0]],
    ['isin finds zeros and never NaN', () => floats(NaN, 0).isin(floats(NaN, -0)), 'bool', [false, true]],
    ['a comparison in place keeps the dtype', () => floats(1, -1).lt_(0), 'float32', [0, 1]],
    ['fill_ wraps -1 into uint8', () => bytes.clone().fill_(-1), 'uint8', [255, 255]],
    ['fill_ casts a tensor', () => small.clone().fill_(sw.tensor(300)), 'int8', [44, 44]],
    ['fill_ keeps large integers', () => of('int64', 0).fill_(-(2 ** 40) - 1), 'int64', [-(2n ** 40n) - 1n]],
    ['to takes a dtype by name', () => floats(-1.9).to({ dtype: 'int8' }), 'int8', [-1]],
  ])('%s', (_name, run, dtype, values) => expect(said(run())).toEqual([dtype, values]));

  test.each<[string, () => unknown, RegExp]>([
    ['DTYPE', () => small.sub(true), /^sub: other is bool/],
    ['DTYPE', () => bools.neg(), /^neg: input is bool/],
    ['DTYPE', () => small.add(small, { alpha: 0.5 }), /alpha is a float/],
    ['DTYPE', () => small.add(small, { alpha: 300 }), /alpha is 300, which int8 cannot hold/],
    ['SHAPE', () => small.add(small, { alpha: small }), /alpha has shape \[2\]/],
    ['DTYPE', () => small.gelu(), /^gelu: input is int8/],
    ['DTYPE', () => small.exp_(), /the result is float32/],
    ['DTYPE', () => floats(1).bitwiseAnd(1), /Pass integers or bools/],
    ['DTYPE', () => bools.bitwiseLeftShift(bools), /Pass integers\./],
    ['DTYPE', () => floats(1).addcdiv(small, small), /tensor1 is int8 and tensor2 is int8/],
    ['DTYPE', () => floats(1).lerp(of('float64', 1), 0.5), /float32 and float64/],
    ['DTYPE', () => floats(1).isclose(of('float64', 1)), /float32 and float64/],
    ['DTYPE', () => sw.where(small, 1, 2), /condition is int8/],
    ['DTYPE', () => small.maskedFill(bytes, 1), /mask is uint8/],
    ['DTYPE', () => of('float16', 1, 2).maskedFill(bools, -1e9), /value is -1000000000, which float16 cannot hold/],
    ['DTYPE', () => small.fill_(NaN), /value is NaN/],
    ['DTYPE', () => floats(1).fill_(1e300), /float32 cannot hold/],
    ['SHAPE', () => small.fill_(of('int8', 1)), /value has shape \[1\]/],
    ['SHAPE', () => floats(1).copy_(small), /does not fit the destination/],
    ['DTYPE', () => small.clamp(0, 300), /max is 300/],
    ['INVALID_ARGUMENT', () => small.clamp(), /min and max are both missing/],
    ['INVALID_ARGUMENT', () => small.hardtanh(2, 1), /minVal is 2/],
    ['DTYPE', () => bytes.hardtanh(), /input is uint8/],
    ['INVALID_ARGUMENT', () => small.pow(-1), /no negative powers/],
    ['INVALID_ARGUMENT', () => small.remainder(256), /other is 0 in int8/],
    ['DTYPE', () => bools.isin(small), /elements is bool/],
  ])('a refusal with %s: %s', (code, run, message) => {
    expect(run).toThrow(expect.objectContaining({ code, message: expect.stringMatching(message) }));
  });

  test('to returns the tensor itself only if nothing changes', () => {
    expect(small.to('int8')).toBe(small);
    expect(small.to('int8', { copy: true }).sharesStorage(small)).toBe(false);
    expect(sw.to(0.1, 'float64').add(1).item()).toBe(1.1);
  });
});

describe('on a mesh', () => {
  const pending = (dtype: DType = 'float32') =>
    sharded(
      sw.tensor(
        [
          [1, 0],
          [2, 0],
          [3, 4],
        ],
        { dtype },
      ),
    ).sum(0);

  test('a zero divisor on one rank is named by all, before anything is written', () => {
    const x = sharded(of('int32', 4, 5, 6, 7));
    expect(() => x.floorDivide_(sharded(of('int32', 2, 2, 0, 0)))).toThrow('other[2] is 0 in int32');
    expect(x.toArray()).toEqual([4, 5, 6, 7]);
  });

  test('only a sharded integer divisor costs a vote', () => {
    const [x, n] = [sharded(floats(1, 2, 3)), sharded(of('int8', 1, 2, 3))];
    expect(
      kinds(() => [x.div(x), x.remainder(x), n.floorDivide(2), n.clamp(0, 9), n.clone().fill_(3), n.pow(2)]),
    ).toEqual([]);
    expect(kinds(() => n.floorDivide(n))).toEqual(['vote']);
  });

  test('a pending sum survives linear ops', () => {
    const [a, b] = [pending(), pending()];
    const { result, collectives } = sw.trace(() =>
      a
        .add(b, { alpha: 3 })
        .sub(b)
        .neg()
        .mul(0.5)
        .div(3)
        .mul_(4)
        .sub_(a)
        .maskedFill(of('bool', 0, 1), 0),
    );
    expect(collectives).toEqual([]);
    expect(said(result)).toEqual(['float32', [-18, 0]]);
  });

  test('a pending 16-bit sum survives only those that round nothing', () => {
    const moved = sw.trace(() =>
      pending('bfloat16')
        .neg()
        .maskedFill(of('bool', 0, 1), 0),
    );
    expect(moved.collectives).toEqual([]);
    expect(said(moved.result)).toEqual(['bfloat16', [-6, 0]]);
    expect(sw.trace(() => pending('bfloat16').div(3)).collectives).toHaveLength(1);
  });

  test.each<[string, (x: Tensor) => Tensor, number[]]>([
    ['an added constant', (x) => x.add_(1), [7, 5]],
    ['a pending divisor', (x) => sw.div(12, x), [2, 3]],
    ['a divisor of 0', (x) => x.div(0), [Infinity, Infinity]],
    ['a divisor that is 0 in float32', (x) => x.div(1e-60), [Infinity, Infinity]],
    ['a factor that is infinite in float32', (x) => x.mul(1e60), [Infinity, Infinity]],
    ['a rounding cast', (x) => x.div(4).to('int32'), [1, 1]],
    ['a rounding division', (x) => x.div(4, { roundingMode: 'floor' }), [1, 1]],
    ['fill_', (x) => x.fill_(2), [2, 2]],
    ['zero_', (x) => x.zero_(), [0, 0]],
    ['copy_', (x) => x.copy_(floats(8, 9)), [8, 9]],
    ['fill_ of a part', (x) => (x.narrow(0, 1, 1).fill_(2), x), [6, 2]],
    ['zero_ of a part', (x) => (x.narrow(0, 1, 1).zero_(), x), [6, 0]],
  ])('a pending sum is right after %s', (_name, run, values) => expect(run(pending()).toArray()).toEqual(values));

  test('isin moves the answers if they are smaller than the tests', () => {
    const tests = sw.arange(0, 3000, 3, { layout: mesh.layout('dp') });
    const { result, collectives } = sw.trace(() => of('int64', -3, 0, 1501, 2997, 3000).isin(tests).toArray());
    expect(result).toEqual([false, true, false, true, false]);
    expect(collectives.map(({ kind }) => kind)).toEqual(['allReduce']);
  });
});

describe('on long arrays', () => {
  // Every binade with both signs, and a dense sweep of the range where the functions bend.
  const sweep = (least: number, most: number) => [
    ...Array.from({ length: 4001 }, (_, i) => (i % 2 ? -1 : 1) * 2 ** (least + ((most - least) * i) / 4001)),
    ...Array.from({ length: 16001 }, (_, i) => (i - 8000) / 701),
    ...[0, -0, NaN, Infinity, -Infinity, 1, -1, 88.7, -103, 709.7, -745],
  ];
  const FORMATS = [
    ['float32', sweep(-149, 128), 2 ** -23, 2 ** -149, Math.fround],
    ['float64', sweep(-1074, 1024), 2 ** -52, Number.MIN_VALUE, Number],
  ] as const;

  // Relative error, which the checker's tolerance does not see near 0. The float64 references round too.
  test.each(Object.entries(SMOOTH))('%s is within a few ulps', (name, exact) => {
    for (const [dtype, values, epsilon, least, round] of FORMATS) {
      const x = sw.tensor(values, { dtype });
      const [inputs, outputs] = [x.data() as Float64Array, sw.call(name, [x]).data() as Float64Array];
      const ulps = dtype === 'float32' ? 3 : 6;
      const wrong = inputs.filter((input, i) => {
        const want = round(exact(input));
        if (want === 0 && input !== 0) return !(Math.abs(outputs[i]) <= least);
        if (want === 0 || !Number.isFinite(want)) return !Object.is(outputs[i], want);
        return !(Math.abs(outputs[i] - want) <= ulps * Math.max(epsilon * Math.abs(want), least));
      });
      expect([...wrong.slice(0, 3)], dtype).toEqual([]);
    }
  });

  test('erfc and gelu keep their precision in the tail', () => {
    expect((floats(9).erfc().item() as number) / erfc(9)).toBeCloseTo(1, 5);
    expect((floats(-8).gelu().item() as number) / (-4 * erfc(8 / Math.SQRT2))).toBeCloseTo(1, 5);
  });

  test.each(['exp', 'log', 'tanh', 'erf', 'sin', 'gelu', 'mish'])(
    '%s has the same bits in loop bodies, tails and threads',
    (name) => {
      const x = sw.tensor(FORMATS[0][1]);
      const cut = x.redistribute(mesh.layout('dp').withCuts(0, [0, 4003, 4006, x.numel()]));
      const [whole, pieces] = [x, cut].map((input) => sw.call(name, [input]).data());
      expect(whole.findIndex((value, i) => !Object.is(value, pieces[i]))).toBe(-1);
    },
  );

  test.each(usableSimds())('the %s kernels give the same bits', (simd) => {
    const other = runtimeOn(simd, 1);
    for (const [dtype, all] of FORMATS) {
      const values = all.filter((_, i) => i % 9 === 0 || i > 20_000);
      for (const name of [...Object.keys(SMOOTH), 'erfc', 'gelu', 'silu', 'mish', 'round']) {
        const [a, b] = [sw, other].map((runtime) => runtime.call(name, [runtime.tensor(values, { dtype })]).data());
        expect(
          a.findIndex((value, i) => !Object.is(value, b[i])),
          `${name} of ${dtype}`,
        ).toBe(-1);
      }
    }
  });

  test.each(['float32', 'float64', 'bfloat16'] as const)('no layout shows the sign of a NaN of %s', (dtype) => {
    const nans = sw.full([8], NaN, { dtype });
    for (const x of [nans, sharded(nans)]) {
      for (const made of [x.neg(), x.add(x.neg()), x.neg().mul(x), x.addcmul(x.neg(), x)]) {
        expect(made.signbit().toArray()).toEqual(Array(8).fill(false));
        expect(sw.full([8], -2, { dtype }).copysign(made).toArray()).toEqual(Array(8).fill(2));
      }
    }
    expect(of(dtype, -0, 0, -Infinity, 3).signbit().toArray()).toEqual([true, false, true, false]);
  });

  test('an output that bypasses the caches is complete, at any alignment', () => {
    const [rows, columns] = [3, 700_001];
    const x = sw.arange(rows * columns, { dtype: 'float64' }).reshape([rows, columns]);
    const sums = x.add(sw.arange(columns, { dtype: 'float64' })).data();
    expect(sums.findIndex((sum, i) => sum !== i + (i % columns))).toBe(-1);
  });
});

describe('gradients at kinks', () => {
  test.each<[string, (x: Tensor) => Tensor, number[], number[]]>([
    ['clamp passes at its bounds', (x) => x.clamp(0, 1), [0, 1, 2, NaN], [1, 1, 0, 0]],
    ['hardtanh does not', (x) => x.hardtanh(), [-1, 0, 1], [0, 1, 0]],
    ['relu is flat at 0', (x) => x.relu(), [0, 1], [0, 1]],
    ['abs is flat at 0', (x) => x.abs(), [0, -1], [0, -1]],
    ['elu takes the lower side', (x) => x.elu(2), [0], [2]],
    ['a tie of maximum is split', (x) => x.maximum(1), [1, 2, 0], [0.5, 1, 0]],
    ['a power of 0 is constant', (x) => x.pow(0), [0], [0]],
    ['a base of 0 is constant', (x) => sw.pow(0, x), [2], [0]],
    ['a float64 exponent keeps its precision', (x) => x.pow(0.1), [1], [0.1]],
    ['copy_ cuts off the old value', (x) => x.mul(3).copy_(x), [5], [1]],
  ])('%s', (_name, run, values, expected) => {
    const x = sw.tensor(values, { dtype: 'float64', requiresGrad: true });
    run(x).sum().backward();
    expect(x.grad!.add(0).toArray()).toEqual(expected);
  });
});

test('a plugin may hand a built-in kernel more inputs than it has itself', () => {
  const own = createRuntime();
  own.register({
    name: 'timesItself',
    inputs: ['input'],
    infer_layout: neg.infer_layout,
    kernel: ([x], attrs, site) => mul.kernel!([x, x], attrs, site),
  });
  expect(own.call('timesItself', [own.tensor([2, 3])]).toArray()).toEqual([4, 9]);
});
