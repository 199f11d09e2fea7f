// The order of shared/lanes.h, with a lane in each element of a vector.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>

#include "shared/lanes.h"

namespace sw {

constexpr int64_t kAheadBytes = 8192;

// Asks for the tile that a pass will reach two pages later: the processor's own prefetching stops at the end of a page.
template <class T>
inline void prefetchAfter(const T* tile) {
  for (size_t byte = 0; byte < kTile * sizeof(T); byte += 64) {
    __builtin_prefetch(reinterpret_cast<const void*>(reinterpret_cast<uintptr_t>(tile) + kAheadBytes + byte));
  }
}

// The running totals of one block. `join(identity, x)` must be x to the bit.
template <class Total, class Join>
class Lanes {
 public:
  Lanes(Total identity, Join join) : join_(join) { std::fill_n(totals_, kLanes, identity); }

  // Joins term(0) to term(count - 1). Only a block's last count may be no multiple of kTile. The streams are arrays
  // that the terms are read from, and that may not be in cache yet.
  template <class Term, class... T>
  __attribute__((always_inline)) void take(int64_t count, Term term, const T*... streams) {
    int64_t i = 0;
    for (; i + kTile <= count; i += kTile) {
      (prefetchAfter(streams + i), ...);
      // Unrolled any further, the loop would not be vectorised.
#pragma GCC unroll 4
      for (int lane = 0; lane < kLanes; ++lane) {
        const int64_t at = i + lane;
        const auto four =
            join_(join_(term(at), term(at + kLanes)), join_(term(at + 2 * kLanes), term(at + 3 * kLanes)));
        totals_[lane] = join_(totals_[lane], static_cast<Total>(four));
      }
    }
    for (; i < count; i += kLanes) {
      const auto rest = static_cast<unsigned>(std::min<uint64_t>(kLanes, count - i));
      for (unsigned lane = 0; lane < rest; ++lane) {
        totals_[lane] = join_(totals_[lane], static_cast<Total>(term(i + lane)));
      }
    }
  }

  Total total() const {
    Total groups[kGroups];
    std::copy_n(totals_, kGroups, groups);
    for (int first = kGroups; first < kLanes; first += kGroups) {
      for (int k = 0; k < kGroups; ++k) groups[k] = join_(groups[k], totals_[first + k]);
    }
    Total total = groups[0];
    for (int k = 1; k < kGroups; ++k) total = join_(total, groups[k]);
    return total;
  }

 private:
  Total totals_[kLanes];
  Join join_;
};

struct Add {
  template <class T>
  T operator()(T a, T b) const {
    return a + b;
  }
};

// The sum of term(0) to term(length - 1), with the bits that the `sum` kernel gives. Starting from +0 makes a sum of -0
// give +0, as in PyTorch; no total is ever -0 after that, so +0 is an exact identity.
template <class Term, class... T>
inline double sumRow(int64_t length, Term term, const T*... streams) {
  double total = 0;
  for (int64_t first = 0; first < length; first += kBlock) {
    Lanes<double, Add> lanes(0, Add{});
    lanes.take(
        std::min(kBlock, length - first), [=](int64_t i) { return term(first + i); }, (streams + first)...);
    total += lanes.total();
  }
  return total;
}

}  // namespace sw
