// Reads the keys of `sortKey`.
#pragma once

#include "shared/order.h"
#include "support/map.h"

namespace sw {

// Calls `body` with a zero of the type of the keys of `dtype`.
template <class Body>
inline void withKeyType(DType dtype, Body&& body) {
  itemSize(dtype) == 8 ? body(uint64_t{}) : body(uint32_t{});
}

// The keys of at most kChunk elements of a row. With `descending`, the greatest value has the least key.
template <class Key>
void readKeys(Key* keys, const Array& array, int64_t offset, int64_t step, int count, bool descending) {
  const auto readAs = [&](auto zero, DType type) {
    alignas(64) char buffer[kChunk * sizeof(Key)];
    const auto* const values =
        reinterpret_cast<const decltype(zero)*>(denseRun(array, offset, step, count, type, buffer));
    Key* __restrict const to = keys;
    const Key flip = descending ? ~Key{0} : 0;
    for (int i = 0, n = count; i < n; ++i) to[i] = sortKey(values[i]) ^ flip;
  };
  if constexpr (sizeof(Key) == 4) {
    isFloat(array.dtype) ? readAs(float{}, DType::Float32) : readAs(int32_t{}, DType::Int32);
  } else {
    isFloat(array.dtype) ? readAs(double{}, DType::Float64) : readAs(int64_t{}, DType::Int64);
  }
}

}  // namespace sw
