// Functions of the bits of integers and bools.
#pragma once

#include "shared/wrapping.h"

namespace sw::fn {

namespace detail {

// A shift by a negative count, or by the width or more, shifts every bit out.
template <class T>
SW_INLINE bool shiftsAllOut(T count) {
  return static_cast<std::make_unsigned_t<T>>(count) >= 8 * sizeof(T);
}

}  // namespace detail

struct BitwiseAnd {
  template <class T>
  SW_INLINE T operator()(T a, T b) const {
    return a & b;
  }
};

struct BitwiseOr {
  template <class T>
  SW_INLINE T operator()(T a, T b) const {
    return a | b;
  }
};

struct BitwiseXor {
  template <class T>
  SW_INLINE T operator()(T a, T b) const {
    return a ^ b;
  }
};

struct BitwiseNot {
  template <class T>
  SW_INLINE T operator()(T x) const {
    return ~x;
  }
};

struct NotBool {
  template <class T>
  SW_INLINE T operator()(T x) const {
    return x ^ 1;
  }
};

struct BitwiseLeftShift {
  template <class T>
  SW_INLINE T operator()(T a, T b) const {
    return detail::shiftsAllOut(b) ? 0 : wrapping(a) << b;
  }
};

struct BitwiseRightShift {
  template <class T>
  SW_INLINE T operator()(T a, T b) const {
    return detail::shiftsAllOut(b) ? a >> (8 * sizeof a - 1) >> 1 : a >> b;
  }
};

}  // namespace sw::fn
