// Finds the keys at given places of a sorted whole, of which each rank holds a sorted part. The keys are settled a byte
// at a time, highest first, from counts that the ranks add up.
#include <algorithm>

#include "support/sort_key.h"

namespace sw {
namespace {

constexpr int kDigits = 256;

int shiftOf(const Call& call, int scalar) {
  require(call.integer(scalar) >= 0 && call.integer(scalar) <= 56, "the shift is out of range");
  return static_cast<int>(call.integer(scalar));
}

// The data of a contiguous int64 array.
int64_t* integers(const Array& array, int64_t size) {
  require(array.dtype == DType::Int64 && array.contiguous() && array.size == size, "the counts do not fit the keys");
  return array.as<int64_t>();
}

}  // namespace

// Arrays: counts [keys, 256], keys that are settled above the byte at `shift`, sorted 1-d values. Scalars: descending,
// shift. For each digit, counts the values up to the last key that has that digit there.
SW_KERNEL(countDigits) {
  const Array& sorted = call.array(2);
  require(sorted.ndim == 1, "the values must have one dim");
  const int64_t count = call.array(1).size, *const keys = integers(call.array(1), count);
  int64_t* const counts = integers(call.array(0), count * kDigits);
  const bool descending = call.integer(0) != 0;
  const int shift = shiftOf(call, 1);
  withKeyType(sorted.dtype, [&](auto key) {
    const auto countUpTo = [&](uint64_t last, int64_t low, int64_t high) {
      while (low < high) {
        const int64_t middle = low + (high - low) / 2;
        readKeys(&key, sorted, middle * sorted.strides[0], 1, 1, descending);
        if (key <= last)
          low = middle + 1;
        else
          high = middle;
      }
      return low;
    };
    for (int64_t i = 0; i < count; ++i) {
      const auto lastWith = [&](uint64_t digit) { return keys[i] + ((digit + 1) << shift) - 1; };
      const int64_t end = countUpTo(lastWith(kDigits - 1), 0, sorted.size);
      for (int64_t digit = 0, low = 0; digit < kDigits; ++digit) {
        counts[i * kDigits + digit] = low = countUpTo(lastWith(digit), low, end);
      }
    }
  });
}

// Arrays: keys, bounds [keys, 2], this rank's counts, the sum of all ranks' counts, the places. Scalars: shift.
// Settles a byte of each key. The bounds, which start at 0, enclose this rank's values that agree with the key so far.
SW_KERNEL(settleDigits) {
  const int64_t count = call.array(0).size;
  int64_t *const keys = integers(call.array(0), count), *const bounds = integers(call.array(1), 2 * count);
  const int64_t *own = integers(call.array(2), count * kDigits), *all = integers(call.array(3), count * kDigits);
  const int64_t* const places = integers(call.array(4), count);
  for (int64_t i = 0; i < count; ++i, own += kDigits, all += kDigits) {
    const uint64_t digit = std::lower_bound(all, all + kDigits - 1, places[i]) - all;
    keys[i] |= digit << shiftOf(call, 0);
    if (digit > 0) bounds[2 * i] = own[digit - 1];
    bounds[2 * i + 1] = own[digit];
  }
}

}  // namespace sw
