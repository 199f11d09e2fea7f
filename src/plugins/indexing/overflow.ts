import type { Fault } from '../../collectives/vote.js';
import { integerRange, isFloat, type DType } from '../../dtype.js';
import type { LocalArray } from '../../local/array.js';

/** Refuses a plain scalar that is beyond the range of `dtype`. As in PyTorch, a negative one may wrap into uint8. */
export function overflowFault(scalar: LocalArray, dtype: DType, name: string): Fault | undefined {
  if (dtype === 'bool') return undefined;
  const value = scalar.item();
  if (isFloat(dtype)) {
    if (!Number.isFinite(Number(value)) || Number.isFinite(scalar.to(dtype).item())) return undefined;
  } else {
    const [least, most] = integerRange(dtype);
    if (value >= (dtype === 'uint8' ? -most : least) && value <= most) return undefined;
  }
  return {
    position: -1,
    code: 'DTYPE',
    message: `${name} is ${value}, which ${dtype} cannot hold. Pass a value that it can.`,
  };
}
