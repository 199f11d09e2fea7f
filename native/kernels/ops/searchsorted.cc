#include <algorithm>

#include "support/kernel.h"
#include "support/pool.h"

namespace sw {
namespace {

// Searches run side by side without branches, so that their loads overlap.
constexpr int kLanes = 16;

template <class T>
auto comparable(T value) {
  if constexpr (std::is_class_v<T>)
    return value.widen();
  else
    return value;
}

// NaN in the sequence precedes no number, and all of the sequence precedes a NaN.
template <bool kRight, int kCount, class T>
void search(int64_t* places, const T* sequence, int64_t length, const T* values) {
  const auto precedes = [](T element, auto value) {
    return kRight ? comparable(element) <= value : comparable(element) < value;
  };
  int64_t at[kCount] = {};
  for (int64_t left = length; left > 1; left -= left / 2) {
    const int64_t half = left / 2;
    for (int i = 0; i < kCount; ++i) at[i] += -int64_t{precedes(sequence[at[i] + half], comparable(values[i]))} & half;
  }
  for (int i = 0; i < kCount; ++i) {
    const auto value = comparable(values[i]);
    places[i] = value != value || length == 0 ? length : at[i] + precedes(sequence[at[i]], value);
  }
}

}  // namespace

// Arrays, all contiguous: out [rows, count], sequence [rows, length], values like out. Scalars: right.
SW_KERNEL(searchsorted) {
  const Array &out = call.array(0), &sequence = call.array(1), &values = call.array(2);
  require(out.contiguous() && sequence.contiguous() && values.contiguous(), "the arrays must be contiguous");
  require(out.ndim == 2 && sequence.ndim == 2 && out.shape[0] == sequence.shape[0] && out.size == values.size &&
              sequence.dtype == values.dtype,
          "the values do not fit the sequence");
  const int64_t count = out.shape[1], length = sequence.shape[1];
  const bool right = call.integer(0) != 0;
  withStoredType(values.dtype, [&](auto zero) {
    using T = decltype(zero);
    const auto many = right ? search<true, kLanes, T> : search<false, kLanes, T>;
    const auto one = right ? search<true, 1, T> : search<false, 1, T>;
    parallelFor(out.size, kGrain / 16, [&](int64_t begin, int64_t end) {
      int64_t places[16 * kLanes];
      for (int64_t first = begin, size; first < end; first += size) {
        const int64_t row = first / count;
        size = std::min<int64_t>({16 * kLanes, end - first, (row + 1) * count - first});
        const T *const line = sequence.as<T>() + row * length, *const sought = values.as<T>() + first;
        int i = 0;
        for (; i + kLanes <= size; i += kLanes) many(places + i, line, length, sought + i);
        for (; i < size; ++i) one(places + i, line, length, sought + i);
        convertRow(out.at(first), out.dtype, 1, reinterpret_cast<char*>(places), DType::Int64, 1, size);
      }
    });
  });
}

}  // namespace sw
