// Arrays share their buffers, so AddressSanitizer alone would not see a kernel step from one into its neighbour. For
// the length of a call, a fence marks the bytes around each array as out of bounds. In other builds it is nothing.
#pragma once

#include <algorithm>

#include "support/frame.h"

#ifdef __SANITIZE_ADDRESS__
#include <sanitizer/asan_interface.h>
#endif

namespace sw {

#ifdef __SANITIZE_ADDRESS__
class Fence {
 public:
  Fence(const Call& call, const Memory* buffers) : call_(call), buffers_(buffers) {
    mark(__asan_poison_memory_region, kMargin);
    mark(__asan_unpoison_memory_region, 0);
  }
  ~Fence() { mark(__asan_unpoison_memory_region, kMargin); }

 private:
  static constexpr int64_t kMargin = 4096;

  void mark(void (*apply)(const volatile void*, size_t), int64_t margin) const {
    for (int k = 0; k < call_.arrayCount(); ++k) {
      const Array& array = call_.array(k);
      if (array.size == 0) continue;
      char* const buffer = static_cast<char*>(buffers_[k].data);
      int64_t extent = 1;
      for (int d = 0; d < array.ndim; ++d) extent += (array.shape[d] - 1) * array.strides[d];
      const int64_t start = std::max<int64_t>(array.data - buffer - margin, 0);
      const int64_t end = std::min<int64_t>(array.at(extent) - buffer + margin, buffers_[k].bytes);
      apply(buffer + start, end - start);
    }
  }

  const Call& call_;
  const Memory* buffers_;
};
#else
struct Fence {
  Fence(const Call&, const Memory*) {}
};
#endif

}  // namespace sw
