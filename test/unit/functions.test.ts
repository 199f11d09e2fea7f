import { describe, expect, test } from 'vitest';
import { createRuntime } from '../../src/index.js';
import { SMOOTH } from '../reference/real-functions.js';

const sw = createRuntime();
type Float = 'float32' | 'float64';

const FORMATS = {
  float32: { digits: 24, least: -149, most: 127, round: Math.fround },
  float64: { digits: 53, least: -1074, most: 1023, round: Number },
};

const range = (count: number, from = 0) => Array.from({ length: count }, (_, i) => from + i);
/** Spread evenly over [0, 1), without a period that could hide a fault. */
const spread = (count: number, step = Math.SQRT2) => range(count, 1).map((i) => (i * step) % 1);
const signed = (values: number[]) => values.flatMap((value) => [value, -value]);
const twoTo = (n: number) => (n < 0 ? 1 / Number(1n << BigInt(-n >> 1)) / Number(1n << BigInt(-(n >> 1))) : 2 ** n);

function apply(name: string, dtype: Float, ...operands: number[][]): number[] {
  const inputs = operands.map((values) => sw.tensor(values, { dtype }));
  return [...(sw.call(name, inputs).data() as Float64Array)];
}

/** The first operands whose result is off by more than `ulps`. NaN, infinities and the sign of 0 must match. */
function misses(name: string, dtype: Float, exact: (...x: number[]) => number, ulps: number, rows: number[][]) {
  const { digits, least, round } = FORMATS[dtype];
  const held = rows.map((row) => row.map((value) => round(value)));
  const results = apply(name, dtype, ...held[0].map((_, k) => held.map((row) => row[k])));
  const wrong = held.filter((row, i) => {
    const want = exact(...row);
    if (Object.is(results[i], round(want))) return false;
    if (!Number.isFinite(round(want)) || (results[i] === 0 && round(want) === 0)) return true;
    const ulp = twoTo(Math.max(least, Math.floor(Math.log2(Math.abs(want))) + 1 - digits));
    return !(Math.abs(results[i] - want) <= ulps * ulp);
  });
  return wrong.slice(0, 3);
}

/** JavaScript's power, but for the cases in which C's is 1. */
const power = (x: number, y: number) => (x === 1 || (x === -1 && Math.abs(y) === Infinity) ? 1 : x ** y);

describe.each(['float32', 'float64'] as const)('in %s', (dtype) => {
  const { digits, least, most } = FORMATS[dtype];
  // JavaScript's own functions are up to an ulp of float64 off.
  const ulps = dtype === 'float32' ? 1 : 2;
  const binades = signed(spread(3000).map((u) => 2 ** (least + u * (most + 1 - least))));
  const nearOne = signed(signed(spread(500).map((u) => 2 ** (-u * digits))).map((gap) => 1 + gap));
  const largest = (2 - 2 ** (1 - digits)) * 2 ** most;
  const special = signed([0, twoTo(least), 0.5, 1, 2, 2.5, 3, 2 ** digits - 1, 2 ** digits, largest, Infinity, NaN]);
  const specialPairs = special.flatMap((a) => special.map((b) => [a, b]));

  test.each(['exp2', 'log10', 'tan', 'asin', 'acos', 'atan', 'sinh', 'cosh', 'asinh', 'acosh', 'atanh'])(
    '%s is right to the last place',
    (name) => {
      const usual = signed(spread(2000).flatMap((u) => [u, 12 * u, -least * u]));
      const rows = [...binades, ...nearOne, ...usual, ...special, 89.4, 710.4].map((x) => [x]);
      expect(misses(name, dtype, SMOOTH[name], ulps, rows)).toEqual([]);
    },
  );

  test.each(['sin', 'cos', 'tan'])('%s reduces huge angles exactly', (name) => {
    // The last is the double that comes nearest to a multiple of pi / 2.
    const angles = [...range(most - 15, 16).map((n) => 2 ** n), 6381956970095103 * 2 ** 797];
    const quarters = spread(1000).map((u) => (Math.floor(2 ** (16 + 30 * u)) * Math.PI) / 2);
    const rows = signed([...angles, ...quarters, ...binades.filter((x) => x > 2 ** 16)]).map((x) => [x]);
    expect(misses(name, dtype, SMOOTH[name], ulps, rows)).toEqual([]);
  });

  test.each(['sin', 'cos', 'tan'])('%s of an angle does not depend on the angles beside it', (name) => {
    const angles = [-0, ...spread(200).map((u) => 2 ** (29 * u))];
    const alone = angles.map((angle) => apply(name, dtype, [angle])[0]);
    for (const other of [1e6, 1e20]) expect(apply(name, dtype, [other, ...angles]).slice(1)).toEqual(alone);
  });

  test.each([
    ['atan2', Math.atan2],
    ['hypot', Math.hypot],
  ])('%s is right for operands of any size', (name, exact) => {
    const ratios = spread(binades.length, Math.PI);
    const rows = binades.flatMap((x, i) => [
      [x, x * (4 * ratios[i] - 2)],
      [x, binades[(7 * i + 3 * (i >> 1)) % binades.length]],
    ]);
    expect(misses(name, dtype, exact, ulps, [...rows, ...specialPairs])).toEqual([]);
  });

  test("pow has C's special cases", () => expect(misses('pow', dtype, power, ulps, specialPairs)).toEqual([]));

  test('pow does not magnify the error of its logarithm', () => {
    // With 256 bits after the point, which is exact for the base.
    const exact = (x: number, y: number) => {
      let result = 1n << 256n;
      for (let n = y, base = BigInt(x * 2 ** 256); n > 0; n = Math.floor(n / 2), base = (base * base) >> 256n) {
        if (n % 2) result = (result * base) >> 256n;
      }
      return Number(result >> 196n) / 2 ** 60;
    };
    const rows = spread(1000).map((u, i) => {
      const x = 1 + (i % 2 ? u + 0.01 : 2 ** (-20 * u));
      return [x, Math.floor((0.9 * most) / Math.log2(x))];
    });
    expect(misses('pow', dtype, exact, 1, rows)).toEqual([]);
  });

  test('results that the dtype holds are exact', () => {
    const exponents = range(most + 1 - least, least);
    expect(apply('exp2', dtype, exponents)).toEqual(exponents.map(twoTo));
    expect(apply('pow', dtype, [2], exponents)).toEqual(exponents.map(twoTo));
    for (const base of [3, -7, 10, 255]) {
      const counts = range(digits).filter((n) => Math.abs(base) ** n < 2 ** digits);
      expect(apply('pow', dtype, [base], counts)).toEqual(counts.map((n) => Number(BigInt(base) ** BigInt(n))));
    }
    const wholes = range(200, 1);
    const cubes = wholes.map((n) => n * n * n);
    expect(
      apply(
        'pow',
        dtype,
        wholes.map((n) => n * n),
        [1.5],
      ),
    ).toEqual(cubes);
    const decades = dtype === 'float32' ? range(76, -37) : range(616, -307);
    expect(
      apply(
        'log10',
        dtype,
        decades.map((n) => Number(`1e${n}`)),
      ),
    ).toEqual(decades);
    const usual = range(45, -22);
    expect(apply('pow', dtype, [10], usual)).toEqual(usual.map((n) => FORMATS[dtype].round(Number(`1e${n}`))));
    for (const unit of [twoTo(least), 1, 2 ** (most - 5)]) {
      expect(apply('hypot', dtype, [3 * unit, -20 * unit], [4 * unit, 21 * unit])).toEqual([5 * unit, 29 * unit]);
    }
  });
});
