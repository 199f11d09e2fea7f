// Comparisons and tests, as support/pointwise.h describes.
#include "shared/functions/comparison.h"

#include "support/pointwise.h"

namespace sw {

SW_KERNEL(eq) { pointwise<kNumbers, 2>(call, fn::Eq{}); }

SW_KERNEL(ne) { pointwise<kNumbers, 2>(call, fn::Ne{}); }

SW_KERNEL(lt) { pointwise<kNumbers, 2>(call, fn::Lt{}); }

SW_KERNEL(le) { pointwise<kNumbers, 2>(call, fn::Le{}); }

SW_KERNEL(gt) { pointwise<kNumbers, 2>(call, fn::Gt{}); }

SW_KERNEL(ge) { pointwise<kNumbers, 2>(call, fn::Ge{}); }

SW_KERNEL(isnan) { pointwise<kFloats, 1>(call, fn::Isnan{}); }

SW_KERNEL(isinf) { pointwise<kFloats, 1>(call, fn::Isinf{}); }

SW_KERNEL(isfinite) { pointwise<kFloats, 1>(call, fn::Isfinite{}); }

SW_KERNEL(signbit) { pointwise<kFloats, 1>(call, fn::Signbit{}); }

// Further scalars: rtol, atol, and whether NaN is close to NaN.
SW_KERNEL(isclose) { pointwise<kFloats, 2>(call, fn::Isclose{call.real(1), call.real(2), call.real(3)}); }

}  // namespace sw
