#include <algorithm>
#include <atomic>

#include "support/map.h"

namespace sw {

// Arrays: the fault word, contiguous integers. Scalars: least, most. Finds the first value that is outside them.
SW_KERNEL(firstOutside) {
  const Array& in = call.array(1);
  require(in.contiguous() && !isFloat(in.dtype), "the values must be contiguous integers");
  const int64_t least = call.integer(0), most = call.integer(1);
  std::atomic<int64_t> found{in.size};
  parallelFor(in.size, 2 * kGrain, [&](int64_t begin, int64_t end) {
    alignas(64) char buffer[kChunk * 8];
    for (int64_t first = begin; first < end && first < found.load(); first += kChunk) {
      const int64_t count = std::min(kChunk, end - first);
      const auto* values = reinterpret_cast<const int64_t*>(denseRun(in, first, 1, count, DType::Int64, buffer));
      const auto outside = [=](int64_t value) -> int64_t { return (value < least) | (value > most); };
      int64_t any = 0;
      for (int64_t i = 0; i < count; ++i) any |= outside(values[i]);
      if (!any) continue;
      const int64_t position = first + (std::find_if(values, values + count, outside) - values);
      for (int64_t seen = found.load(); position < seen && !found.compare_exchange_weak(seen, position);) {
      }
    }
  });
  call.word(0) = found.load() == in.size ? -1 : found.load();
}

}  // namespace sw
