// Quotients, remainders and powers, as support/pointwise.h describes.
#include "shared/functions/division.h"

#include "support/pointwise.h"

namespace sw {

SW_KERNEL(div) { pointwise<kFloats, 2>(call, fn::Div{}); }

SW_KERNEL(truncDivide) { pointwise<kNumbers, 2>(call, fn::TruncDivide{}); }

SW_KERNEL(floorDivide) { pointwise<kNumbers, 2>(call, fn::FloorDivide{}); }

SW_KERNEL(fmod) { pointwise<kNumbers, 2>(call, fn::Fmod{}); }

SW_KERNEL(remainder) { pointwise<kNumbers, 2>(call, fn::Remainder{}); }

// Second scalar: whether a lone exponent of 1/2 or -1/2 means a square root.
SW_KERNEL(pow) {
  if (!isFloat(call.dtype(0))) return pointwise<kIntegers, 2>(call, fn::Pow{});
  if (const Array& exponent = call.array(2); exponent.ndim == 0) {
    double value;
    convertRow(reinterpret_cast<char*>(&value), DType::Float64, 1, exponent.data, exponent.dtype, 1, 1);
    const auto run = [&](auto function) { pointwise<kFloats, 2>(call, [=](auto x, auto) { return function(x); }); };
    if (fn::withPlainPower(value, call.integer(1), run)) return;
  }
  pointwiseCostly<2>(call, fn::Pow{});
}

}  // namespace sw
