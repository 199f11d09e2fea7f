// Arithmetic that the kernels for whole rows share with those that go a step at a time, so that both give the same
// bits.
#pragma once

#include "shared/math.h"

namespace sw {

template <class T>
SW_INLINE T squaredDeviation(T x, T center) {
  return (x - center) * (x - center);
}

// For x that is 0 or more, or NaN. The usual exponents are exact or rounded once or twice.
SW_INLINE double raised(double x, double exponent) {
  if (exponent == 1) return x;
  if (exponent == -1) return 1 / x;
  if (exponent == 2) return x * x;
  if (exponent == 0.5) return std::sqrt(x);
  if (exponent == -0.5) return 1 / std::sqrt(x);
  return math::exp(exponent * math::log(x));
}

}  // namespace sw
