// Fills a 1-d array with values computed from their index.
#pragma once

#include <algorithm>

#include "support/map.h"

namespace sw {

// Calls make(values, first, count) for chunks of at most kChunk, and converts them from `T`, which `type` names.
template <class T, class Make>
void generate(const Array& out, DType type, int64_t grain, Make make) {
  require(out.ndim == 1, "the output must have one dim");
  parallelFor(out.size, grain, [&](int64_t begin, int64_t end) {
    alignas(64) T values[kChunk];
    for (int64_t first = begin; first < end; first += kChunk) {
      const int count = static_cast<int>(std::min(kChunk, end - first));
      make(values, first, count);
      convertRow(out.at(first * out.strides[0]), out.dtype, out.strides[0], reinterpret_cast<const char*>(values), type,
                 1, count);
    }
  });
}

}  // namespace sw
