// Arrays: out, in. Scalars: the dim to reduce. An empty dim gives the identity.
#include "shared/order.h"
#include "support/fold.h"

namespace sw {
namespace {

// As `maximum` or `minimum`, but with any NaN for NaN. Written with masks, since from a chain of selections the
// compiler makes several times the instructions.
template <bool kGreatest, class T>
inline T extreme(T a, T b) {
  if constexpr (std::is_floating_point_v<T>) {
    using Bits = BitsOf<T>;
    const auto mask = [](bool set) { return Bits{0} - set; };
    const Bits x = bitCast<Bits>(a), y = bitCast<Bits>(b);
    if (kGreatest) return bitCast<T>((x | mask(!(a >= b))) & (y | mask(!(a <= b))));
    return bitCast<T>((x & ~mask(a > b)) | (y & ~mask(a < b)));
  } else {
    return kGreatest ? maximum(a, b) : minimum(a, b);
  }
}

template <bool kGreatest>
void foldExtreme(const Call& call) {
  const DType type = computeType(call.array(1).dtype);
  withComputeType(type, [&](auto zero) {
    using T = decltype(zero);
    using Limits = std::numeric_limits<T>;
    const T top = type == DType::Bool ? 1 : Limits::has_infinity ? Limits::infinity() : Limits::max();
    const T bottom = Limits::has_infinity ? -Limits::infinity() : Limits::min();
    foldDim<T, T>(call, Terms(call, type), type, kGreatest ? bottom : top,
                  [](T a, T b) { return extreme<kGreatest>(a, b); });
  });
}

}  // namespace

SW_KERNEL(max) { foldExtreme<true>(call); }
SW_KERNEL(min) { foldExtreme<false>(call); }

}  // namespace sw
