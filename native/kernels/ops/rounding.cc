// Signs and rounding, as support/pointwise.h describes.
#include "shared/functions/rounding.h"

#include "support/pointwise.h"

namespace sw {

SW_KERNEL(abs) { pointwise<kNumbers, 1>(call, fn::Abs{}); }

SW_KERNEL(sign) { pointwise<kNumbers, 1>(call, fn::Sign{}); }

SW_KERNEL(copysign) { pointwise<kFloats, 2>(call, fn::Copysign{}); }

SW_KERNEL(floor) { pointwise<kFloats, 1>(call, fn::Floor{}); }

SW_KERNEL(ceil) { pointwise<kFloats, 1>(call, fn::Ceil{}); }

SW_KERNEL(trunc) { pointwise<kFloats, 1>(call, fn::Trunc{}); }

SW_KERNEL(frac) { pointwise<kFloats, 1>(call, fn::Frac{}); }

// Second scalar: the number of decimals to keep.
SW_KERNEL(round) {
  if (call.real(1) == 0) return pointwise<kFloats, 1>(call, fn::Round{});
  pointwise<kFloats, 1>(call, fn::RoundDecimals{call.real(1)});
}

}  // namespace sw
