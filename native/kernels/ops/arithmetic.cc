// Arrays: out, a, b. Scalars: the dtype to compute in.
#include "support/map.h"
#include "support/order.h"

namespace sw {

SW_KERNEL(add) {
  if (call.dtype(0) == DType::Bool) return mapBinary(call, DType::Bool, [](auto a, auto b) { return maximum(a, b); });
  mapBinary(call, call.dtype(0), [](auto a, auto b) { return a + b; });
}

SW_KERNEL(mul) {
  mapBinary(call, call.dtype(0), [](auto a, auto b) { return a * b; });
}

SW_KERNEL(maximum) {
  mapBinary(call, call.dtype(0), [](auto a, auto b) { return maximum(a, b); });
}

SW_KERNEL(minimum) {
  mapBinary(call, call.dtype(0), [](auto a, auto b) { return minimum(a, b); });
}

}  // namespace sw
