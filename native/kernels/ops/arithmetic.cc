// Sums and products, as support/pointwise.h describes. A coefficient is a last array, which may be left out.
#include "shared/functions/arithmetic.h"

#include "support/pointwise.h"

namespace sw {
namespace {

void addBools(const Call& call) {
  if (call.arrayCount() == 3) return pointwise<kBools, 2>(call, fn::AddBools{});
  pointwise<kBools, 3>(call, fn::AddBools{});
}

}  // namespace

SW_KERNEL(add) {
  if (call.dtype(0) == DType::Bool) return addBools(call);
  if (call.arrayCount() == 3) return pointwise<kNumbers, 2>(call, fn::Add{});
  pointwise<kNumbers, 3>(call, fn::Add{});
}

SW_KERNEL(sub) {
  if (call.arrayCount() == 3) return pointwise<kNumbers, 2>(call, fn::Sub{});
  pointwise<kNumbers, 3>(call, fn::Sub{});
}

SW_KERNEL(mul) { pointwise<kNumbers, 2>(call, fn::Mul{}); }

SW_KERNEL(neg) { pointwise<kNumbers, 1>(call, fn::Neg{}); }

SW_KERNEL(addcmul) {
  if (call.arrayCount() == 4) return pointwise<kNumbers, 3>(call, fn::Addcmul{});
  pointwise<kNumbers, 4>(call, fn::Addcmul{});
}

SW_KERNEL(addcdiv) {
  if (call.arrayCount() == 4) return pointwise<kFloats, 3>(call, fn::Addcdiv{});
  pointwise<kFloats, 4>(call, fn::Addcdiv{});
}

SW_KERNEL(lerp) { pointwise<kFloats, 3>(call, fn::Lerp{}); }

}  // namespace sw
