// Roots, exponentials, logarithms and their kin, as support/pointwise.h describes.
#include "shared/math.h"
#include "support/pointwise.h"

namespace sw {

SW_KERNEL(reciprocal) {
  pointwise<kFloats, 1>(call, [](auto x) { return 1 / x; });
}

SW_KERNEL(sqrt) {
  pointwise<kFloats, 1>(call, [](auto x) { return std::sqrt(x); });
}

SW_KERNEL(rsqrt) {
  pointwise<kFloats, 1>(call, [](auto x) { return 1 / std::sqrt(x); });
}

SW_KERNEL(exp) {
  pointwiseCostly<1>(call, [](auto x) { return math::exp(x); });
}

SW_KERNEL(expm1) {
  pointwiseCostly<1>(call, [](auto x) { return math::expm1(x); });
}

SW_KERNEL(log) {
  pointwiseCostly<1>(call, [](auto x) { return math::log(x); });
}

SW_KERNEL(log2) {
  pointwiseCostly<1>(call, [](auto x) { return math::log2(x); });
}

SW_KERNEL(log1p) {
  pointwiseCostly<1>(call, [](auto x) { return math::log1p(x); });
}

SW_KERNEL(erf) {
  pointwiseCostly<1>(call, [](auto x) { return math::erf(x); });
}

SW_KERNEL(erfc) {
  pointwiseCostly<1>(call, [](auto x) { return math::erfc(x); });
}

SW_KERNEL(exp2) {
  pointwiseCostly<1>(call, [](auto x) { return std::exp2(x); });
}

SW_KERNEL(log10) {
  pointwiseCostly<1>(call, [](auto x) { return std::log10(x); });
}

SW_KERNEL(hypot) {
  pointwiseCostly<2>(call, [](auto a, auto b) { return std::hypot(a, b); });
}

SW_KERNEL(xlogy) {
  pointwiseCostly<2>(call, [](auto a, auto b) { return (a == 0) & (b == b) ? 0 : a * math::log(b); });
}

SW_KERNEL(logaddexp) {
  pointwiseCostly<2>(call, [](auto a, auto b) {
    // Equal infinities have no difference.
    const auto gap = a == b ? 0 : std::fabs(a - b);
    return (a > b ? a : b) + math::log1p(math::exp(-gap));
  });
}

}  // namespace sw
