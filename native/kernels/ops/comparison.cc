// Comparisons and tests, as support/pointwise.h describes.
#include <cmath>

#include "shared/order.h"
#include "support/pointwise.h"

namespace sw {

SW_KERNEL(eq) {
  pointwise<kNumbers, 2>(call, [](auto a, auto b) { return a == b; });
}

SW_KERNEL(ne) {
  pointwise<kNumbers, 2>(call, [](auto a, auto b) { return a != b; });
}

SW_KERNEL(lt) {
  pointwise<kNumbers, 2>(call, [](auto a, auto b) { return a < b; });
}

SW_KERNEL(le) {
  pointwise<kNumbers, 2>(call, [](auto a, auto b) { return a <= b; });
}

SW_KERNEL(gt) {
  pointwise<kNumbers, 2>(call, [](auto a, auto b) { return a > b; });
}

SW_KERNEL(ge) {
  pointwise<kNumbers, 2>(call, [](auto a, auto b) { return a >= b; });
}

SW_KERNEL(isnan) {
  pointwise<kFloats, 1>(call, [](auto x) { return x != x; });
}

SW_KERNEL(isinf) {
  pointwise<kFloats, 1>(call, [](auto x) { return std::fabs(x) == INFINITY; });
}

SW_KERNEL(isfinite) {
  pointwise<kFloats, 1>(call, [](auto x) { return std::fabs(x) < INFINITY; });
}

SW_KERNEL(signbit) {
  pointwise<kFloats, 1>(call, [](auto x) { return hasMinusSign(x); });
}

// Further scalars: rtol, atol, and whether NaN is close to NaN.
SW_KERNEL(isclose) {
  pointwise<kFloats, 2>(call, [rtol = call.real(1), atol = call.real(2), nans = call.integer(3) != 0](auto a, auto b) {
    using T = decltype(a);
    const T gap = std::fabs(a - b);
    return bool((a == b) | (nans & (a != a) & (b != b)) |
                ((gap < INFINITY) & (gap <= T(atol) + std::fabs(T(rtol) * b))));
  });
}

}  // namespace sw
