// Functions of the bits of integers and bools, as support/pointwise.h describes.
#include "shared/functions/bitwise.h"

#include "support/pointwise.h"

namespace sw {

SW_KERNEL(bitwiseAnd) { pointwise<kIntegers, 2>(call, fn::BitwiseAnd{}); }

SW_KERNEL(bitwiseOr) { pointwise<kIntegers, 2>(call, fn::BitwiseOr{}); }

SW_KERNEL(bitwiseXor) { pointwise<kIntegers, 2>(call, fn::BitwiseXor{}); }

SW_KERNEL(bitwiseNot) {
  if (call.dtype(0) == DType::Bool) return pointwise<kBools, 1>(call, fn::NotBool{});
  pointwise<kIntegers, 1>(call, fn::BitwiseNot{});
}

SW_KERNEL(bitwiseLeftShift) { pointwise<kIntegers, 2>(call, fn::BitwiseLeftShift{}); }

SW_KERNEL(bitwiseRightShift) { pointwise<kIntegers, 2>(call, fn::BitwiseRightShift{}); }

}  // namespace sw
