// Arrays: out, in. Scalars: the dim to reduce. An empty dim gives the identity.
#include "support/fold.h"
#include "support/order.h"

namespace sw {
namespace {

template <bool kGreatest>
void foldExtreme(const Call& call) {
  const DType type = computeType(call.array(1).dtype);
  withComputeType(type, [&](auto zero) {
    using T = decltype(zero);
    using Limits = std::numeric_limits<T>;
    const T top = type == DType::Bool ? 1 : Limits::has_infinity ? Limits::infinity() : Limits::max();
    const T bottom = Limits::has_infinity ? -Limits::infinity() : Limits::min();
    foldDim<T, T>(call, type, type, kGreatest ? bottom : top,
                  [](T a, T b) { return kGreatest ? maximum(a, b) : minimum(a, b); });
  });
}

}  // namespace

// Floats accumulate in float64 and integers in int64. Starting from +0 makes a sum of -0 give +0, as in PyTorch; no
// total is ever -0 after that, so +0 is an exact identity.
SW_KERNEL(sum) {
  const DType type = computeType(call.array(1).dtype);
  const auto add = [](auto a, auto b) { return a + b; };
  if (type == DType::Float32) return foldDim<float, double>(call, type, DType::Float64, 0.0, add);
  if (type == DType::Float64) return foldDim<double, double>(call, type, type, 0.0, add);
  foldDim<int64_t, int64_t>(call, DType::Int64, DType::Int64, 0, add);
}

SW_KERNEL(max) { foldExtreme<true>(call); }
SW_KERNEL(min) { foldExtreme<false>(call); }

}  // namespace sw
