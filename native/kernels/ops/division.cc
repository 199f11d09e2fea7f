// Quotients, remainders and powers, as support/pointwise.h describes. The ops refuse an integer divisor of 0; here it
// gives 0, and the least integer over -1 wraps, so that nothing traps.
#include <cmath>

#include "support/pointwise.h"

namespace sw {
namespace {

template <class T>
T truncatedQuotient(T a, T b) {
  if constexpr (std::is_floating_point_v<T>) {
    return std::trunc(a / b);
  } else {
    return b == 0 ? 0 : std::is_signed_v<T> && b == T(-1) ? -a : a / b;
  }
}

template <class T>
T truncatedRemainder(T a, T b) {
  if constexpr (std::is_floating_point_v<T>) {
    return std::fmod(a, b);
  } else {
    return b == 0 || (std::is_signed_v<T> && b == T(-1)) ? 0 : a % b;
  }
}

// Whether truncation went up, which shows in a remainder whose sign is not the divisor's.
template <class T>
bool overshoots(T rest, T b) {
  return rest != 0 && (rest > 0) != (b > 0);
}

template <class T>
T flooredQuotient(T a, T b) {
  const T rest = truncatedRemainder(a, b);
  if constexpr (std::is_floating_point_v<T>) {
    // From the exact remainder: a / b itself may round up to a whole number.
    const T quotient = (a - rest) / b - T(overshoots(rest, b)), below = std::floor(quotient);
    if (b == 0) return a / b;
    return quotient == 0 ? std::copysign(T(0), a / b) : below + T(quotient - below > T(0.5));
  } else {
    return truncatedQuotient(a, b) - overshoots(rest, b);
  }
}

template <class T>
T integerPower(T base, T exponent) {
  if constexpr (std::is_signed_v<T>) {
    if (exponent < 0) return base != 1 && base != -1 ? 0 : exponent & 1 ? base : 1;
  }
  T result = 1;
  for (; exponent != 0; exponent >>= 1, base *= base) {
    if (exponent & 1) result *= base;
  }
  return result;
}

// The powers that are plain arithmetic. Returns false for any other.
bool plainPower(const Call& call, double exponent, bool takesRoots) {
  const auto run = [&](auto function) {
    pointwise<kFloats, 2>(call, [=](auto x, auto) { return function(x); });
    return true;
  };
  if (exponent == 1) return run([](auto x) { return x; });
  if (exponent == 2) return run([](auto x) { return x * x; });
  if (exponent == 3) return run([](auto x) { return x * x * x; });
  if (exponent == -1) return run([](auto x) { return 1 / x; });
  if (exponent == -2) return run([](auto x) { return 1 / (x * x); });
  if (takesRoots && exponent == 0.5) return run([](auto x) { return std::sqrt(x); });
  if (takesRoots && exponent == -0.5) return run([](auto x) { return 1 / std::sqrt(x); });
  return false;
}

}  // namespace

SW_KERNEL(div) {
  pointwise<kFloats, 2>(call, [](auto a, auto b) { return a / b; });
}

SW_KERNEL(truncDivide) {
  pointwise<kNumbers, 2>(call, [](auto a, auto b) { return truncatedQuotient(a, b); });
}

SW_KERNEL(floorDivide) {
  pointwise<kNumbers, 2>(call, [](auto a, auto b) { return flooredQuotient(a, b); });
}

SW_KERNEL(fmod) {
  pointwise<kNumbers, 2>(call, [](auto a, auto b) { return truncatedRemainder(a, b); });
}

SW_KERNEL(remainder) {
  pointwise<kNumbers, 2>(call, [](auto a, auto b) {
    const auto rest = truncatedRemainder(a, b);
    return overshoots(rest, b) ? rest + b : rest;
  });
}

// Second scalar: whether a lone exponent of 1/2 or -1/2 means a square root, which differs at -0 and -infinity.
SW_KERNEL(pow) {
  if (!isFloat(call.dtype(0))) return pointwise<kIntegers, 2>(call, [](auto a, auto b) { return integerPower(a, b); });
  if (const Array& exponent = call.array(2); exponent.ndim == 0) {
    double value;
    convertRow(reinterpret_cast<char*>(&value), DType::Float64, 1, exponent.data, exponent.dtype, 1, 1);
    if (plainPower(call, value, call.integer(1))) return;
  }
  pointwiseCostly<2>(call, [](auto a, auto b) { return std::pow(a, b); });
}

}  // namespace sw
