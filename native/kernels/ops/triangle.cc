// Keeps one side of a diagonal of each matrix, and zeros the other.
#include <algorithm>

#include "support/walk.h"

namespace sw {

// Arrays: out, in, which may be the same. Scalars: the diagonal, and whether the upper side is the one kept.
SW_KERNEL(keepTriangle) {
  const Array &out = call.array(0), &in = call.array(1);
  require(out.ndim >= 2 && out.dtype == in.dtype &&
              std::equal(out.shape, out.shape + out.ndim, in.shape, in.shape + in.ndim),
          "the arrays are no matrices of one shape and dtype");
  if (out.size == 0) return;
  const int last = out.ndim - 1;
  const int64_t columns = out.shape[last], toStep = out.strides[last], fromStep = in.strides[last];
  const int64_t diagonal = std::clamp(call.integer(0), -out.shape[last - 1], columns);
  const bool upper = call.integer(1) != 0;
  alignas(8) static const char kZero[8] = {};
  int64_t rowNumber[kMaxDims] = {};
  rowNumber[last - 1] = 1;
  Walk(out, last).add(in).addStrides(rowNumber).run(2 * kGrain / columns + 1, [&](const Row& rows) {
    for (int64_t r = 0; r < rows.count; ++r) {
      const int64_t to = rows.offsets[0] + r * rows.steps[0], from = rows.offsets[1] + r * rows.steps[1];
      const int64_t edge = std::clamp<int64_t>(rows.offsets[2] + r * rows.steps[2] + diagonal + !upper, 0, columns);
      const int64_t kept = upper ? edge : 0, keptCount = upper ? columns - edge : edge;
      if (out.data != in.data) {
        convertRow(out.at(to + kept * toStep), out.dtype, toStep, in.at(from + kept * fromStep), in.dtype, fromStep,
                   keptCount);
      }
      convertRow(out.at(to + (upper ? 0 : edge) * toStep), out.dtype, toStep, kZero, out.dtype, 0, columns - keptCount);
    }
  });
}

}  // namespace sw
