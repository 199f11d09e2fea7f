// Maximum and minimum that do not depend on the order of their operands, so that any split over ranks gives the same
// bits: NaN wins, and -0 is less than +0.
#pragma once

#include "support/dtype.h"

namespace sw {

template <class T>
using BitsOf = std::conditional_t<sizeof(T) == 4, uint32_t, uint64_t>;

template <class T>
inline T maximum(T a, T b) {
  const T x = a > b ? a : b;
  if constexpr (std::is_floating_point_v<T>) {
    // x and y differ only for zeros of both signs, and for NaN.
    const T y = b > a ? b : a, both = bitCast<T>(bitCast<BitsOf<T>>(x) & bitCast<BitsOf<T>>(y));
    return __builtin_isunordered(a, b) ? std::numeric_limits<T>::quiet_NaN() : both;
  }
  return x;
}

template <class T>
inline T minimum(T a, T b) {
  const T x = a < b ? a : b;
  if constexpr (std::is_floating_point_v<T>) {
    const T y = b < a ? b : a, either = bitCast<T>(bitCast<BitsOf<T>>(x) | bitCast<BitsOf<T>>(y));
    return __builtin_isunordered(a, b) ? std::numeric_limits<T>::quiet_NaN() : either;
  }
  return x;
}

}  // namespace sw
