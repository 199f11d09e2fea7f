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
    foldDim<T, T>(call, Terms(call, type), type, kGreatest ? bottom : top,
                  [](T a, T b) { return kGreatest ? maximum(a, b) : minimum(a, b); });
  });
}

}  // namespace

SW_KERNEL(max) { foldExtreme<true>(call); }
SW_KERNEL(min) { foldExtreme<false>(call); }

}  // namespace sw
