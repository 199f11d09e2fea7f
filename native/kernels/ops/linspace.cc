#include "support/generate.h"

namespace sw {

// Arrays: out. Scalars: start, end, the global length, and the global index of out[0].
SW_KERNEL(linspace) {
  const double start = call.real(0), end = call.real(1), last = call.real(2) - 1, offset = call.real(3);
  // Halved first, so that the span of two finite ends is finite.
  const double halfStep = last > 0 ? (end / 2 - start / 2) / last : 0;
  generate<double>(call.array(0), DType::Float64, kGrain, [=](double* values, int64_t first, int count) {
    for (int i = 0; i < count; ++i) {
      // Measured from the nearer end, so that both ends are exact.
      const double index = offset + static_cast<double>(first) + i;
      values[i] = 2 * index <= last ? start + halfStep * (2 * index) : end - halfStep * (2 * (last - index));
    }
  });
}

}  // namespace sw
