/** Inputs that are the same in every process and run, and that a check can read without the library. */
import assert from 'node:assert/strict';

/** Uniform in [0, 1), from xorshift32. */
function stream(seed: number): () => number {
  let state = Math.imul(seed + 1, 0x9e3779b1) | 1;
  return () => {
    state ^= state << 13;
    state ^= state >>> 17;
    state ^= state << 5;
    return (state >>> 0) / 2 ** 32;
  };
}

function floats(count: number, next: () => number): Float32Array {
  const values = new Float32Array(count);
  for (let i = 0; i < count; i++) values[i] = next();
  return values;
}

/** Uniform in [0, 1). */
export function uniforms(count: number, seed: number = 0): Float32Array {
  return floats(count, stream(seed));
}

/** Standard normal. */
export function normals(count: number, seed: number = 0): Float32Array {
  const next = stream(seed);
  return floats(count, () => Math.sqrt(-2 * Math.log(1 - next())) * Math.cos(2 * Math.PI * next()));
}

/** Uniform in 0 to `bound` - 1. */
export function integers(count: number, bound: number, seed: number = 0): BigInt64Array {
  const next = stream(seed);
  return new BigInt64Array(count).map(() => BigInt(Math.floor(next() * bound)));
}

/** Throws unless there are `count` values, each within `tolerance * (1 + |expected|)` of `expected(position)`. */
export function checkValues(
  values: ArrayLike<number | bigint>,
  count: number,
  expected: (position: number) => number,
  tolerance: number = 0,
): void {
  assert.equal(values.length, count);
  for (let i = 0; i < count; i++) {
    const [got, want] = [Number(values[i]), expected(i)];
    if (got !== want && !(Math.abs(got - want) <= tolerance * (1 + Math.abs(want)))) {
      assert.fail(`element ${i} is ${got}, not ${want}`);
    }
  }
}
