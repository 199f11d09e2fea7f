import assert from 'node:assert/strict';
import type { Tensor } from '../../src/index.js';

export const valuesOf = (tensor: Tensor) => Array.from(tensor.data() as ArrayLike<number>);

export function assertClose(actual: readonly number[], expected: readonly number[], tolerance: number, label = '') {
  assert.equal(actual.length, expected.length, label);
  const wrong = actual.findIndex(
    (value, i) => !(Math.abs(value - expected[i]) <= tolerance * (1 + Math.abs(expected[i]))),
  );
  assert(wrong < 0, `${label}[${wrong}] is ${actual[wrong]}, not ${expected[wrong]}`);
}
