// Roots, exponentials, logarithms and their kin, as support/pointwise.h describes.
#include "shared/functions/exponential.h"

#include "support/pointwise.h"

namespace sw {

SW_KERNEL(reciprocal) { pointwise<kFloats, 1>(call, fn::Reciprocal{}); }

SW_KERNEL(sqrt) { pointwise<kFloats, 1>(call, fn::Sqrt{}); }

SW_KERNEL(rsqrt) { pointwise<kFloats, 1>(call, fn::Rsqrt{}); }

SW_KERNEL(exp) { pointwiseCostly<1>(call, fn::Exp{}); }

SW_KERNEL(expm1) { pointwiseCostly<1>(call, fn::Expm1{}); }

SW_KERNEL(log) { pointwiseCostly<1>(call, fn::Log{}); }

SW_KERNEL(log2) { pointwiseCostly<1>(call, fn::Log2{}); }

SW_KERNEL(log1p) { pointwiseCostly<1>(call, fn::Log1p{}); }

SW_KERNEL(erf) { pointwiseCostly<1>(call, fn::Erf{}); }

SW_KERNEL(erfc) { pointwiseCostly<1>(call, fn::Erfc{}); }

SW_KERNEL(exp2) { pointwiseCostly<1>(call, fn::Exp2{}); }

SW_KERNEL(log10) { pointwiseCostly<1>(call, fn::Log10{}); }

SW_KERNEL(hypot) { pointwiseCostly<2>(call, fn::Hypot{}); }

SW_KERNEL(xlogy) { pointwiseCostly<2>(call, fn::Xlogy{}); }

SW_KERNEL(logaddexp) { pointwiseCostly<2>(call, fn::Logaddexp{}); }

}  // namespace sw
