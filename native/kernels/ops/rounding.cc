// Signs and rounding, as support/pointwise.h describes.
#include <cmath>

#include "shared/order.h"
#include "support/pointwise.h"

namespace sw {

SW_KERNEL(abs) {
  if (isFloat(call.dtype(0))) return pointwise<kFloats, 1>(call, [](auto x) { return std::fabs(x); });
  pointwise<kIntegers, 1>(call, [](auto x) { return x > 0 ? x : std::is_signed_v<decltype(x)> ? -x : x; });
}

SW_KERNEL(sign) {
  pointwise<kNumbers, 1>(call, [](auto x) {
    return x > 0 ? decltype(x)(1) : x != 0 && x == x ? decltype(x)(-1) : decltype(x)(0);
  });
}

SW_KERNEL(copysign) {
  pointwise<kFloats, 2>(call, [](auto a, auto b) { return hasMinusSign(b) ? -std::fabs(a) : std::fabs(a); });
}

SW_KERNEL(floor) {
  pointwise<kFloats, 1>(call, [](auto x) { return std::floor(x); });
}

SW_KERNEL(ceil) {
  pointwise<kFloats, 1>(call, [](auto x) { return std::ceil(x); });
}

SW_KERNEL(trunc) {
  pointwise<kFloats, 1>(call, [](auto x) { return std::trunc(x); });
}

SW_KERNEL(frac) {
  pointwise<kFloats, 1>(call, [](auto x) { return x - std::trunc(x); });
}

// Ties go to even. Second scalar: the number of decimals to keep.
SW_KERNEL(round) {
  const double decimals = call.real(1), scale = std::pow(10.0, std::fabs(decimals));
  if (decimals == 0) return pointwise<kFloats, 1>(call, [](auto x) { return std::nearbyint(x); });
  pointwise<kFloats, 1>(call, [=](auto x) {
    const auto unit = static_cast<decltype(x)>(scale);
    return decimals > 0 ? std::nearbyint(x * unit) / unit : std::nearbyint(x / unit) * unit;
  });
}

}  // namespace sw
