// Unsigned keys whose order is that of a sort: NaN is greater than all else, and the two zeros are equal.
#pragma once

#include "shared/order.h"
#include "support/map.h"

namespace sw {

template <class T>
inline BitsOf<T> sortKey(T value) {
  using Key = BitsOf<T>;
  constexpr Key kSign = Key{1} << (8 * sizeof(T) - 1);
  if constexpr (std::is_integral_v<T>) {
    return static_cast<Key>(value) ^ kSign;
  } else {
    const Key bits = bitCast<Key>(value), size = bits & ~kSign, key = bits & kSign ? kSign - size : kSign + size;
    return value != value ? ~Key{0} : key;
  }
}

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
