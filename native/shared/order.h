// Maximum and minimum that do not depend on the order of their operands, so that any split over ranks gives the same
// bits: NaN wins, and -0 is less than +0.
#pragma once

#include "shared/standard.h"

namespace sw {

template <class T>
using BitsOf = std::conditional_t<sizeof(T) == 4, uint32_t, uint64_t>;

// Never for NaN. Which of two NaNs an instruction passes on depends on the order that the compiler gave its operands,
// so that sign could differ between a loop and its tail, and with that between meshes.
template <class T>
inline bool hasMinusSign(T x) {
  return (std::copysign(T(1), x) < 0) & (x == x);
}

template <class T>
inline T maximum(T a, T b) {
  const T x = a > b ? a : b;
  if constexpr (std::is_floating_point_v<T>) {
    // x and y differ only for zeros of both signs, and for NaN.
    const T y = b > a ? b : a, both = bitCast<T>(bitCast<BitsOf<T>>(x) & bitCast<BitsOf<T>>(y));
    return std::isunordered(a, b) ? std::numeric_limits<T>::quiet_NaN() : both;
  }
  return x;
}

template <class T>
inline T minimum(T a, T b) {
  const T x = a < b ? a : b;
  if constexpr (std::is_floating_point_v<T>) {
    const T y = b < a ? b : a, either = bitCast<T>(bitCast<BitsOf<T>>(x) | bitCast<BitsOf<T>>(y));
    return std::isunordered(a, b) ? std::numeric_limits<T>::quiet_NaN() : either;
  }
  return x;
}

// An unsigned key whose order is that of a sort: NaN is greater than all else, and the two zeros are equal.
template <class T>
inline BitsOf<T> sortKey(T value) {
  using Key = BitsOf<T>;
  constexpr Key kSign = Key{1} << (8 * sizeof(T) - 1);
  if constexpr (std::is_integral_v<T>) {
    return static_cast<Key>(value) ^ kSign;
  } else {
    const Key bits = bitCast<Key>(value), size = bits & ~kSign, key = bits & kSign ? kSign - size : kSign + size;
    return value != value ? ~Key{0} : key;
  }
}

}  // namespace sw
