// Signs and rounding.
#pragma once

#include "shared/order.h"
#include "shared/powers.h"
#include "shared/wrapping.h"

namespace sw::fn {

struct Abs {
  template <class T>
  SW_INLINE T operator()(T x) const {
    if constexpr (std::is_floating_point_v<T>) {
      return std::fabs(x);
    } else {
      return x > 0 || std::is_unsigned_v<T> ? x : T(-wrapping(x));
    }
  }
};

struct Sign {
  template <class T>
  SW_INLINE T operator()(T x) const {
    return x > 0 ? T(1) : x != 0 && x == x ? T(-1) : T(0);
  }
};

struct Copysign {
  template <class T>
  SW_INLINE T operator()(T a, T b) const {
    return hasMinusSign(b) ? -std::fabs(a) : std::fabs(a);
  }
};

struct Floor {
  template <class T>
  SW_INLINE T operator()(T x) const {
    return std::floor(x);
  }
};

struct Ceil {
  template <class T>
  SW_INLINE T operator()(T x) const {
    return std::ceil(x);
  }
};

struct Trunc {
  template <class T>
  SW_INLINE T operator()(T x) const {
    return std::trunc(x);
  }
};

struct Frac {
  template <class T>
  SW_INLINE T operator()(T x) const {
    return x - std::trunc(x);
  }
};

// Ties go to even.
struct Round {
  template <class T>
  SW_INLINE T operator()(T x) const {
    return std::nearbyint(x);
  }
};

struct RoundDecimals {
  double decimals, scale = math::pow(10.0, std::fabs(decimals));

  template <class T>
  SW_INLINE T operator()(T x) const {
    const T unit = static_cast<T>(scale);
    return decimals > 0 ? std::nearbyint(x * unit) / unit : std::nearbyint(x / unit) * unit;
  }
};

}  // namespace sw::fn
