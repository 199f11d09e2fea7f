import { LocalArray } from '../../array.js';
import type { KernelScalar } from '../../kernels.js';
import { computeType, lineOf, type Launchers } from '../launch.js';
import { requireThat } from '../walk.js';
import { keyType, SORT } from './sort.js';

/** `kDigits` in `search.cu`. */
const DIGITS = 256;

function checked(shift: KernelScalar): KernelScalar {
  requireThat(shift >= 0 && shift <= 56, 'the shift is out of range');
  return shift;
}

export const SEARCHES: Launchers<'searchsorted' | 'isin' | 'countDigits' | 'settleDigits'> = {
  searchsorted(stream, arrays, [right]) {
    const [out, sequence, values] = arrays;
    requireThat(
      arrays.every(({ isContiguous }) => isContiguous),
      'the arrays must be contiguous',
    );
    requireThat(
      out.ndim === 2 &&
        sequence.ndim === 2 &&
        out.shape[0] === sequence.shape[0] &&
        out.size === values.size &&
        sequence.dtype === values.dtype,
      'the values do not fit the sequence',
    );
    const parameters = [out, out.size, out.shape[1], sequence, sequence.shape[1], values, right];
    stream.run('search', `sw::searchsorted<${computeType(values.dtype)}>`, stream.gridFor(out.size), parameters);
  },

  isin(stream, [out, elements, tests], [invert]) {
    const [{ size, dtype }, count] = [elements, tests.size];
    const [members, places] = [tests.dtype, 'int64' as const].map((each) =>
      LocalArray.empty(out.device, [count], each),
    );
    SORT.sort(stream, [members, places, tests.reshape([count])], [0, 0, 0]);
    const parameters = [stream.pointerTo(out, 'bool', size), size, elements.contiguous(), members, count, invert];
    stream.run('search', `sw::isin<${computeType(dtype)}>`, stream.gridFor(size), parameters);
  },

  countDigits(stream, [counts, keys, sorted], [descending, shift]) {
    const lists = [stream.pointerTo(counts, 'int64', keys.size * DIGITS), keys.size, stream.pointerTo(keys, 'int64')];
    const parameters = [lists, lineOf(sorted), sorted.size, descending, checked(shift)];
    stream.run('search', `sw::countDigits<${keyType(sorted.dtype)}>`, stream.gridFor(counts.size), parameters);
  },

  settleDigits(stream, arrays, [shift]) {
    const { size } = arrays[0];
    const pointers = [1, 2, DIGITS, DIGITS, 1].map((perKey, i) => stream.pointerTo(arrays[i], 'int64', perKey * size));
    stream.run('search', 'sw::settleDigits', stream.gridFor(size), size, pointers, checked(shift));
  },
};
