#include <algorithm>
#include <vector>

#include "support/map.h"

namespace sw {
namespace {

// Up to this many members, a vectorised pass for each beats a search.
constexpr size_t kFewMembers = 16;

template <class T>
void findMembers(const Array& out, const Array& elements, const Array& tests, DType type, uint8_t invert) {
  std::vector<T> members(tests.size);
  convertRow(reinterpret_cast<char*>(members.data()), type, 1, tests.data, tests.dtype, 1, tests.size);
  // NaN equals nothing, and would break the order.
  members.erase(std::remove_if(members.begin(), members.end(), [](T x) { return x != x; }), members.end());
  std::sort(members.begin(), members.end());
  members.erase(std::unique(members.begin(), members.end()), members.end());

  parallelFor(out.size, kGrain / 8, [&](int64_t begin, int64_t end) {
    alignas(64) char buffer[kChunk * 8];
    for (int64_t first = begin; first < end; first += kChunk) {
      const int64_t count = std::min(kChunk, end - first);
      const T* const values = reinterpret_cast<const T*>(denseRun(elements, first, 1, count, type, buffer));
      uint8_t* const found = out.as<uint8_t>() + first;
      if (members.size() <= kFewMembers) {
        // The members are distinct, so at most one flips an element.
        std::fill_n(found, count, invert);
        for (const T member : members) {
          for (int64_t i = 0; i < count; ++i) found[i] ^= values[i] == member;
        }
        continue;
      }
      for (int64_t i = 0; i < count; ++i) {
        const T* at = members.data();
        for (size_t left = members.size(); left > 1; left -= left / 2) at += at[left / 2] <= values[i] ? left / 2 : 0;
        found[i] = invert ^ (*at == values[i]);
      }
    }
  });
}

}  // namespace

// Arrays: out, elements, tests; all contiguous, and the last two of one dtype. Scalars: whether to invert the answer.
SW_KERNEL(isin) {
  const Array &out = call.array(0), &elements = call.array(1), &tests = call.array(2);
  require(out.contiguous() && elements.contiguous() && tests.contiguous(), "the arrays must be contiguous");
  require(out.size == elements.size && out.dtype == DType::Bool, "the output must have a bool for each element");
  if (isFloat(elements.dtype)) return findMembers<double>(out, elements, tests, DType::Float64, call.integer(0) != 0);
  findMembers<int64_t>(out, elements, tests, DType::Int64, call.integer(0) != 0);
}

}  // namespace sw
