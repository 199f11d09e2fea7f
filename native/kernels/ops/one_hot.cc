#include <algorithm>

#include "support/kernel.h"
#include "support/pool.h"

namespace sw {

// Arrays: out [outer, classes, inner], int64 indices [outer, inner], on value, off value; all contiguous.
SW_KERNEL(oneHot) {
  const Array &out = call.array(0), &indices = call.array(1), &on = call.array(2), &off = call.array(3);
  require(out.ndim == 3 && out.contiguous() && indices.contiguous(), "the arrays must be contiguous");
  const int64_t classes = out.shape[1], inner = out.shape[2], plane = classes * inner;
  require(indices.dtype == DType::Int64 && indices.size == out.shape[0] * inner, "the indices do not fit the output");
  require(on.size == 1 && off.size == 1 && on.dtype == out.dtype && off.dtype == out.dtype,
          "the values must be scalars of the output's dtype");
  if (out.size == 0) return;

  withWordType(out.dtype, [&](auto word) {
    using Word = decltype(word);
    const Word onWord = *on.as<Word>();
    const auto clear = [&](int64_t begin, int64_t end) {
      convertRow(out.at(begin), out.dtype, 1, off.data, out.dtype, 0, end - begin);
    };
    const auto mark = [&](int64_t outer) {
      const int64_t* index = indices.as<int64_t>() + outer * inner;
      Word* target = out.as<Word>() + outer * plane;
      for (int64_t i = 0; i < inner; ++i) {
        require(index[i] >= 0 && index[i] < classes, "an index is out of range");
        target[index[i] * inner + i] = onWord;
      }
    };
    // Planes are cleared a few at a time, so that they are still in the cache when they are marked.
    const int64_t batch = std::max<int64_t>(1, 2048 / plane);
    parallelFor(out.shape[0], kGrain / plane, [&](int64_t begin, int64_t end) {
      for (int64_t first = begin; first < end; first += batch) {
        const int64_t last = std::min(first + batch, end);
        parallelFor((last - first) * plane, kGrain,
                    [&](int64_t from, int64_t to) { clear(first * plane + from, first * plane + to); });
        for (int64_t outer = first; outer < last; ++outer) mark(outer);
      }
    });
  });
}

}  // namespace sw
