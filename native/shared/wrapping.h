// Integers wrap around, on every device. CUDA leaves the overflow of signed ones undefined.
#pragma once

#include "shared/standard.h"

namespace sw {

// `x` in a type whose sums and products, converted back to T, are those of T with wrapping. Floats stay as they are.
template <class T>
SW_INLINE auto wrapping(T x) {
  if constexpr (std::is_floating_point_v<T>) {
    return x;
  } else {
    return static_cast<std::conditional_t<sizeof(T) == 8, uint64_t, uint32_t>>(x);
  }
}

}  // namespace sw
