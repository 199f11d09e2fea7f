// Where the elements of several strided operands of one shape lie. src/device/cuda/walk.ts makes it.
#pragma once

#include "shared/standard.h"

namespace sw {

constexpr int kMaxDims = 16;

template <int kOperands>
struct Walk {
  // One per operand, in elements.
  using Offsets = std::array<int64_t, kOperands>;

  int64_t size, ndim;
  int64_t shape[kMaxDims];
  int64_t strides[kMaxDims][kOperands];

  SW_INLINE Offsets at(int64_t index) const {
    Offsets offsets{};
    const auto advance = [&](int d, int64_t by) {
#pragma unroll
      for (int k = 0; k < kOperands; ++k) offsets[k] += by * strides[d][k];
    };
    for (int d = static_cast<int>(ndim) - 1; d > 0; --d) {
      // A GPU divides 32-bit numbers several times faster.
      const int64_t rest =
          size >> 32 ? index / shape[d] : static_cast<uint32_t>(index) / static_cast<uint32_t>(shape[d]);
      advance(d, index - rest * shape[d]);
      index = rest;
    }
    advance(0, index);
    return offsets;
  }
};

// The rows of several operands along one dim.
template <int kOperands>
struct Rows {
  Walk<kOperands> starts;
  int64_t length;
  int64_t steps[kOperands];
};

}  // namespace sw
