import { describe, expect, it } from 'vitest';
import { loadKernels, usableSimds } from '../../src/device/cpu/addon.js';
import { openCpu } from '../../src/device/open.js';
import { dtypeCode, DTYPES } from '../../src/dtype.js';
import { local, type DType, type LocalArray, type Scalar } from '../../src/index.js';
import { cast, indices, isFloat, positionOf, sizeOf } from '../reference/plain.js';

const DEVICES = usableSimds().flatMap((simd, i) => [openCpu(1, simd), openCpu(3 + (i % 2), simd)]);

const count = (n: number) => [...Array(n).keys()];
const valuesIn = (array: LocalArray) =>
  Array.from<Scalar, Scalar>(array.read(), (x) => (array.dtype === 'bool' ? x !== 0 : x));
const bytesIn = (array: LocalArray) => Buffer.from(array.contiguous().bytes());

/** Ties, limits, subnormals and their neighbours, in every float format. */
const EDGES = [0, 1, 0.5, 1.5, 2.5, 127, 128, 255, 256, 257, 259, 2049, 2051, 32767, 32768, 65504, 65519, 65520]
  .concat([-149, -133, -126, -25, -24, -14, 24, 31, 32, 53, 63, 127].flatMap((e) => [2 ** e, 1.5 * 2 ** e, 2 ** e + 1]))
  .concat([0.1, 1e-50, 3.4e38, 1e300, Infinity, NaN])
  .flatMap((x) => [x, -x]);
const edgesOf = (dtype: DType) =>
  EDGES.map((x) => cast(x, dtype)).concat(dtype === 'int64' ? [2n ** 63n - 1n, 2n ** 53n + 1n] : []);

function binary(kernel: string, a: LocalArray, b: LocalArray, shape = a.shape) {
  const out = local.empty(a.device, shape, a.dtype);
  a.device.launch(kernel, [out, a, b], [dtypeCode(a.dtype)]);
  return out;
}

const ORDERED =
  (pick: (a: number, b: number) => boolean, ofFloats: (a: number, b: number) => number) => (a: number, b: number) =>
    typeof a === 'number' ? ofFloats(a, b) : pick(a, b) ? a : b;
const PAIRS: Record<string, (a: number, b: number, dtype: DType) => Scalar> = {
  add: (a, b) => a + b,
  mul: (a, b, dtype) => (dtype === 'int32' ? Math.imul(a, b) : a * b),
  maximum: ORDERED((a, b) => a > b, Math.max),
  minimum: ORDERED((a, b) => a < b, Math.min),
};

describe.each(usableSimds())('the %s kernels', (simd) => {
  const device = openCpu(1, simd);
  const make = (values: Scalar[], dtype: DType, shape = [values.length]) =>
    local.fromValues(device, values, shape, dtype);

  it.each(DTYPES)('cast %s to every dtype as plain JavaScript does', (from) => {
    const values = edgesOf(from);
    const array = make(values, from);
    for (const to of DTYPES) expect(valuesIn(array.clone(to)), to).toEqual(values.map((x) => cast(x, to)));
  });

  it.each([
    ['float16', 10, 15],
    ['bfloat16', 7, 127],
  ] as const)('widen and narrow every %s', (dtype, fraction, bias) => {
    const all = local.empty(device, [65536], dtype);
    all.memory(dtype).set(count(65536));
    const decoded = count(65536).map((bits) => {
      const [exponent, rest] = [(bits & 0x7fff) >> fraction, (bits % 2 ** fraction) / 2 ** fraction];
      const size =
        exponent > 2 * bias
          ? rest
            ? NaN
            : Infinity
          : exponent
            ? (1 + rest) * 2 ** (exponent - bias)
            : rest * 2 ** (1 - bias);
      return bits >> 15 ? -size : size;
    });
    const midpoints = decoded.slice(1).map((x, i) => (x + decoded[i]) / 2);
    const differ = (array: LocalArray, expected: Scalar[]) =>
      valuesIn(array).findIndex((x, i) => !Object.is(x, expected[i]));
    expect(differ(all, decoded)).toBe(-1);
    expect(differ(make(decoded, 'float32').to(dtype), decoded)).toBe(-1);
    expect(
      differ(
        make(midpoints, 'float32').to(dtype),
        midpoints.map((x) => cast(x, dtype)),
      ),
    ).toBe(-1);
  });

  it.each(DTYPES)('add, multiply and compare every pair of %s edge values, with broadcasting', (dtype) => {
    const values = [...new Set(edgesOf(dtype))].concat(isFloat(dtype) ? [-0] : []) as number[];
    const n = values.length;
    for (const [kernel, pair] of Object.entries(PAIRS)) {
      const got = valuesIn(binary(kernel, make(values, dtype, [n, 1]), make(values, dtype), [n, n]));
      const expected = values.flatMap((a) => values.map((b) => cast(pair(a, b, dtype), dtype)));
      const wrong = got.findIndex((x, i) => !Object.is(x, expected[i]));
      expect(wrong, `${kernel} of ${values[Math.floor(wrong / n)]} and ${values[wrong % n]}`).toBe(-1);
    }
  });

  it.each(['uint8', 'int16', 'float32', 'int64'] as const)(
    'copy %s through any permutation, in whole and ragged tiles',
    (dtype) => {
      const shape = [3, 41, 72];
      const values = count(sizeOf(shape)).map((i) => cast(i, dtype));
      for (const order of [
        [0, 2, 1],
        [2, 1, 0],
        [1, 0, 2],
        [1, 2, 0],
      ]) {
        const view = make(values, dtype, shape).permute(order);
        const expected = indices(view.shape).map(
          (index) =>
            values[
              positionOf(
                shape,
                count(3).map((d) => index[order.indexOf(d)]),
              )
            ],
        );
        expect(valuesIn(view.clone()).join()).toBe(expected.join());
      }
    },
  );

  describe.each([
    [300, 3],
    [37, 20],
    [21, 128],
    [9, 129],
  ])('on %d rows of %d', (rows, width) => {
    const shape = [2, rows, width];
    /** Each takes a view of that shape, or one that broadcasts to it, from a store twice as long in every dim. */
    const VIEWS: Record<string, (store: LocalArray) => LocalArray> = {
      dense: (store) => store.reshape([8, ...shape]).select(0, 1),
      cut: (store) => store.narrow(0, 1, 2).narrow(1, 1, rows).narrow(2, 1, width),
      spaced: (store) => store.reshape([...shape, 8]).select(3, 1),
      turned: (store) => store.reshape([8, 2, width, rows]).select(0, 1).permute([0, 2, 1]),
      row: (store) => store.narrow(0, 0, 2).narrow(1, 1, 1).narrow(2, 1, width),
      column: (store) => store.select(0, 1).narrow(0, 1, rows).narrow(1, 1, 1),
      number: (store) => store.select(0, 1).select(0, 1).select(0, 1),
    };
    const storeOf = (dtype: DType, step: number) =>
      make(
        count(8 * sizeOf(shape)).map((i) => (i * step) % 61),
        dtype,
        shape.map((length) => 2 * length),
      );
    const placesIn = ({ strides, offset }: LocalArray) =>
      positions.map((index) => index.reduce((sum, i, d) => sum + i * strides[d], offset));
    const positions = indices(shape);

    it.each<DType[]>([
      ['float32', 'float32', 'float32'],
      ['bfloat16', 'int8', 'bfloat16'],
      ['float64', 'float32', 'float64'],
    ])('add into %s from %s and %s, however each lies', (...dtypes) => {
      const [first, second] = [storeOf(dtypes[1], 7), storeOf(dtypes[2], 11)];
      const operands = Object.entries(VIEWS).map(([name, view], k, all) => {
        const views = [all[(k + 3) % all.length][1](first), view(second)];
        const [left, right] = views.map((each) => placesIn(each.expand(shape)));
        return { name, views, sums: left.map((at, i) => ((at * 7) % 61) + ((right[i] * 11) % 61)) };
      });
      for (const target of ['dense', 'cut', 'spaced', 'turned']) {
        for (const { name, views, sums } of operands) {
          const store = local.full(device, first.shape, -1, dtypes[0]);
          const out = VIEWS[target](store);
          device.launch('add', [out, ...views], [dtypeCode(dtypes[0])]);
          const expected = new Float64Array(store.size).fill(-1);
          placesIn(out).forEach((at, i) => (expected[at] = sums[i]));
          expect(
            store.read('float64').findIndex((x, i) => x !== expected[i]),
            `${name} into ${target}`,
          ).toBe(-1);
        }
      }
    });
  });

  it('fill a strided view and nothing around it', () => {
    const array = local.full(device, [3, 4], 1, 'int8');
    array
      .narrow(1, 1, 2)
      .narrow(0, 1, 2)
      .assign(local.scalar(device, 7, 'float64'));
    expect(valuesIn(array)).toEqual([1, 1, 1, 1, 1, 7, 7, 1, 1, 7, 7, 1]);
  });

  it.each(['int8', 'int64', 'float32', 'bfloat16'] as const)('reduce %s along either dim', (dtype) => {
    const [rows, columns] = [37, 75];
    const at = (r: number, c: number) => ((r * 31 + c * c) % 199) - 120;
    const array = make(
      count(rows).flatMap((r) => count(columns).map((c) => at(r, c))),
      dtype,
      [rows, columns],
    );
    const lines = [
      count(columns).map((c) => count(rows).map((r) => at(r, c))),
      count(rows).map((r) => count(columns).map((c) => at(r, c))),
    ];
    lines.forEach((line, dim) => {
      const sums = line.map((values) =>
        cast(
          values.reduce((a, b) => a + b),
          isFloat(dtype) ? dtype : 'int64',
        ),
      );
      expect(valuesIn(local.sum(array, { dim }))).toEqual(sums);
      expect(valuesIn(local.max(array, { dim }))).toEqual(line.map((values) => cast(Math.max(...values), dtype)));
      expect(valuesIn(local.min(array, { dim }))).toEqual(line.map((values) => cast(Math.min(...values), dtype)));
    });
  });

  it('let a NaN anywhere win, and give the identity for no elements', () => {
    for (const place of [0, 17, 99]) expect(local.max(make(count(100).with(place, NaN), 'float32')).item()).toBeNaN();
    expect(local.max(make([], 'float32')).item()).toBe(-Infinity);
    expect(local.min(make([], 'int16')).item()).toBe(32767);
    expect(local.max(make([-5], 'int64'), { initial: -1n }).item()).toBe(-1n);
  });

  it('refuse arguments that would reach outside memory', () => {
    const [three, four] = [make(count(3), 'float32'), make(count(4), 'float32')];
    const beyond = four.view({ shape: [4], strides: [1e6], offset: 0 });
    const refusals = [
      () => three.assign(four),
      () => beyond.clone(),
      () => four.view({ shape: [4], strides: [-1], offset: 0 }).clone(),
      () => device.launch('add', [three]),
      () => device.launch('add', [three, three, three], [99]),
      () => device.launch('sum', [three, three], [5]),
      () => device.launch('randperm', [three], [2, 0, 0n, 0n]),
      () => device.launch('nothing', []),
    ];
    for (const refusal of refusals) expect(refusal).toThrow(expect.objectContaining({ code: 'KERNEL' }));
  });
});

describe('any instruction set, on any number of threads', () => {
  const shape = [509, 521];
  const values = Float64Array.from(count(sizeOf(shape)), (i) => Math.sin(i * i) * 3 ** (i % 9));
  const WORK: Record<string, (x: LocalArray) => LocalArray> = {
    casts: (x) => x.to('float16').to('float32').to('int16'),
    transposes: (x) => x.permute([1, 0]).clone(),
    adds: (x) => binary('add', x, x.select(0, 3)),
    multiplies: (x) => binary('mul', x.permute([1, 0]), x.select(1, 3)),
    'sums rows': (x) => local.sum(x, { dim: 1, dtype: 'float64' }),
    'sums columns': (x) => local.sum(x, { dim: 0, dtype: 'float64' }),
    'sums a vector': (x) => local.sum(x.reshape([x.size]), { dtype: 'float64' }),
    'finds maxima': (x) => local.max(x, { dim: 0 }),
    counts: (x) => (x.device.launch('arange', [x.reshape([x.size])], [0.3, 0.01, 5, 0]), x),
    permutes: (x) => (x.device.launch('randperm', [x.reshape([x.size])], [x.size + 9, 9, 1n, 4n]), x),
  };

  it.each(Object.keys(WORK))('%s to the same bits', (name) => {
    for (const dtype of ['float32', 'float64', 'bfloat16'] as const) {
      const [first, ...others] = DEVICES.map((device) =>
        bytesIn(WORK[name](local.fromValues(device, values, shape, dtype))),
      );
      expect(
        others.map((bytes) => bytes.equals(first)),
        dtype,
      ).not.toContain(false);
    }
  });

  it('sums to the same bits whatever the strides', () => {
    const x = local.fromValues(DEVICES.at(-1)!, values, shape, 'float64');
    const transposed = x.permute([1, 0]).clone().permute([1, 0]);
    for (const dim of [0, 1, null])
      expect(bytesIn(local.sum(transposed, { dim }))).toEqual(bytesIn(local.sum(x, { dim })));
  });
});

it.each(usableSimds())('the %s addon refuses a number that names no kernel', (simd) => {
  const { frame, kernels, run } = loadKernels(simd);
  for (const number of [-1, kernels.length, 0.5, NaN]) {
    frame.set([number, 1, 0, 0]);
    expect(() => run()).toThrow(/negative or too large|not whole/);
  }
});
