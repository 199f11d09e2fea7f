// Numbers of about twice the precision of a double, for functions whose steps would otherwise lose the last bits.
#pragma once

#include "shared/math.h"

namespace sw::math::detail {

// The sum of its parts. Products, quotients and roots need `low` to be within a few ulps of `high`.
struct Pair {
  double high, low;
};

SW_INLINE double rounded(Pair a) { return a.high + a.low; }

SW_INLINE Pair operator-(Pair a) { return {-a.high, -a.low}; }

// Exact.
SW_INLINE Pair sum(double a, double b) {
  const double high = a + b, ofB = high - a;
  return {high, (a - (high - ofB)) + (b - ofB)};
}

// Exact if `a` is 0 or the larger in size.
SW_INLINE Pair orderedSum(double a, double b) {
  const double high = a + b;
  return {high, (a - high) + b};
}

SW_INLINE Pair orderedSum(Pair a, Pair b) {
  const Pair most = orderedSum(a.high, b.high);
  return {most.high, most.low + (a.low + b.low)};
}

// Exact.
SW_INLINE Pair product(double a, double b) {
  const double high = a * b;
  return {high, std::fma(a, b, -high)};
}

SW_INLINE Pair product(Pair a, Pair b) {
  const Pair most = product(a.high, b.high);
  return {most.high, std::fma(a.high, b.low, std::fma(a.low, b.high, most.low))};
}

SW_INLINE Pair quotient(Pair a, Pair b) {
  const double inverse = 1 / b.high, high = a.high * inverse;
  return {high, std::fma(-high, b.low, std::fma(-high, b.high, a.high) + a.low) * inverse};
}

SW_INLINE Pair root(Pair a) {
  const double high = std::sqrt(a.high), low = (std::fma(-high, high, a.high) + a.low) / (2 * high);
  return {high, high == 0 ? 0 : low};
}

}  // namespace sw::math::detail
