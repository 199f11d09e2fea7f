// Sums and products, as support/pointwise.h describes. A coefficient is a last array, which may be left out.
#include "support/pointwise.h"

namespace sw {
namespace {

void addBools(const Call& call) {
  if (call.arrayCount() == 3) return pointwise<kBools, 2>(call, [](auto a, auto b) { return a | b; });
  pointwise<kBools, 3>(call, [](auto a, auto b, auto alpha) { return a | (alpha & b); });
}

}  // namespace

SW_KERNEL(add) {
  if (call.dtype(0) == DType::Bool) return addBools(call);
  if (call.arrayCount() == 3) return pointwise<kNumbers, 2>(call, [](auto a, auto b) { return a + b; });
  pointwise<kNumbers, 3>(call, [](auto a, auto b, auto alpha) { return a + alpha * b; });
}

SW_KERNEL(sub) {
  if (call.arrayCount() == 3) return pointwise<kNumbers, 2>(call, [](auto a, auto b) { return a - b; });
  pointwise<kNumbers, 3>(call, [](auto a, auto b, auto alpha) { return a - alpha * b; });
}

SW_KERNEL(mul) {
  pointwise<kNumbers, 2>(call, [](auto a, auto b) { return a * b; });
}

SW_KERNEL(neg) {
  pointwise<kNumbers, 1>(call, [](auto x) { return -x; });
}

SW_KERNEL(addcmul) {
  if (call.arrayCount() == 4) return pointwise<kNumbers, 3>(call, [](auto x, auto a, auto b) { return x + a * b; });
  pointwise<kNumbers, 4>(call, [](auto x, auto a, auto b, auto value) { return x + value * a * b; });
}

SW_KERNEL(addcdiv) {
  if (call.arrayCount() == 4) return pointwise<kFloats, 3>(call, [](auto x, auto a, auto b) { return x + a / b; });
  pointwise<kFloats, 4>(call, [](auto x, auto a, auto b, auto value) { return x + value * a / b; });
}

// Measured from the nearer end, so that weights 0 and 1 give the ends exactly.
SW_KERNEL(lerp) {
  pointwise<kFloats, 3>(call, [](auto start, auto end, auto weight) {
    const bool early = -0.5f < weight && weight < 0.5f;
    return (early ? start : end) + (early ? weight : weight - 1) * (end - start);
  });
}

}  // namespace sw
