// Searches in sorted values. All arrays are contiguous.
#include "cuda/kernels/support/grid.h"
#include "cuda/kernels/support/search.h"
#include "cuda/kernels/support/sort_key.h"

namespace sw {

// Each row of `length` has `count` values to find. NaN in the sequence precedes no number, and all precede a NaN.
template <class T>
__global__ void searchsorted(Ref out, int64_t size, int64_t count, Ref sequence, int64_t length, Ref values,
                             int64_t right) {
  forEachItem(size, [&](int64_t i) {
    const T value = values.load<T>(i);
    const int64_t first = i / count * length;
    const auto precedes = [&](int64_t k) {
      const T element = sequence.load<T>(first + k);
      return right ? element <= value : element < value;
    };
    out.store(i, value != value ? length : countPreceding(length, precedes));
  });
}

template <class T>
__global__ void isin(uint8_t* out, int64_t size, Ref elements, Ref members, int64_t count, int64_t invert) {
  forEachItem(size, [&](int64_t i) {
    const T value = elements.load<T>(i);
    const int64_t at = countPreceding(count, [&](int64_t k) { return members.load<T>(k) < value; });
    out[i] = (at < count && members.load<T>(at) == value) != (invert != 0);
  });
}

constexpr int kDigits = 256;

template <class Key>
__global__ void countDigits(int64_t* counts, int64_t count, const uint64_t* keys, Line sorted, int64_t length,
                            int64_t descending, int64_t shift) {
  forEachItem(count * kDigits, [&](int64_t i) {
    const uint64_t digit = i % kDigits, last = keys[i / kDigits] + ((digit + 1) << shift) - 1;
    counts[i] = countPreceding(
        length, [&](int64_t k) { return keyAt<Key>(sorted.array, k * sorted.step, descending) <= last; });
  });
}

__global__ void settleDigits(int64_t count, uint64_t* keys, int64_t* bounds, const int64_t* own, const int64_t* all,
                             const int64_t* places, int64_t shift) {
  forEachItem(count, [&](int64_t i) {
    const uint64_t digit = countPreceding(kDigits - 1, [&](int k) { return all[i * kDigits + k] < places[i]; });
    keys[i] |= digit << shift;
    if (digit > 0) bounds[2 * i] = own[i * kDigits + digit - 1];
    bounds[2 * i + 1] = own[i * kDigits + digit];
  });
}

}  // namespace sw
