#include "shared/functions/ranges.h"
#include "support/generate.h"

namespace sw {

// Arrays: out. Scalars: start, end, the global length, and the global index of out[0].
SW_KERNEL(linspace) {
  const fn::Linspace at{call.real(0), call.real(1), call.real(2) - 1};
  const double offset = call.real(3);
  generate<double>(call.array(0), DType::Float64, kGrain, [=](double* values, int64_t first, int count) {
    for (int i = 0; i < count; ++i) values[i] = at(offset + static_cast<double>(first) + i);
  });
}

}  // namespace sw
