// Functions of the bits of integers and bools, as support/pointwise.h describes.
#include "support/pointwise.h"

namespace sw {
namespace {

// A shift by a negative count, or by the width or more, shifts every bit out.
template <class T>
bool shiftsAllOut(T count) {
  return static_cast<std::make_unsigned_t<T>>(count) >= 8 * sizeof(T);
}

}  // namespace

SW_KERNEL(bitwiseAnd) {
  pointwise<kIntegers, 2>(call, [](auto a, auto b) { return a & b; });
}

SW_KERNEL(bitwiseOr) {
  pointwise<kIntegers, 2>(call, [](auto a, auto b) { return a | b; });
}

SW_KERNEL(bitwiseXor) {
  pointwise<kIntegers, 2>(call, [](auto a, auto b) { return a ^ b; });
}

SW_KERNEL(bitwiseNot) {
  if (call.dtype(0) == DType::Bool) return pointwise<kBools, 1>(call, [](auto x) { return x ^ 1; });
  pointwise<kIntegers, 1>(call, [](auto x) { return ~x; });
}

SW_KERNEL(bitwiseLeftShift) {
  pointwise<kIntegers, 2>(call, [](auto a, auto b) {
    return shiftsAllOut(b) ? 0 : static_cast<std::make_unsigned_t<decltype(a)>>(a) << b;
  });
}

SW_KERNEL(bitwiseRightShift) {
  pointwise<kIntegers, 2>(call, [](auto a, auto b) { return shiftsAllOut(b) ? a >> (8 * sizeof a - 1) >> 1 : a >> b; });
}

}  // namespace sw
