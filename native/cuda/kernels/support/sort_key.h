#pragma once

#include "cuda/kernels/support/ref.h"
#include "shared/order.h"

namespace sw {

// `Key` has 64 bits if the array's dtype has, and otherwise 32. With `descending`, the greatest value has the least.
template <class Key>
SW_INLINE Key keyAt(const Ref& array, int64_t offset, bool descending) {
  using Real = std::conditional_t<sizeof(Key) == 8, double, float>;
  using Whole = std::conditional_t<sizeof(Key) == 8, int64_t, int32_t>;
  const Key key = isFloat(array.dtype()) ? sortKey(array.load<Real>(offset)) : sortKey(array.load<Whole>(offset));
  return descending ? ~key : key;
}

}  // namespace sw
