#include "shared/functions/ranges.h"
#include "support/generate.h"

namespace sw {

// Arrays: out. Scalars: start, step, the global index of out[0], and whether start and step are exact integers.
SW_KERNEL(arange) {
  const int64_t offset = call.integer(2);
  if (call.integer(3)) {
    const fn::Arange<int64_t> at{call.integer(0), call.integer(1)};
    generate<int64_t>(call.array(0), DType::Int64, kGrain, [=](int64_t* values, int64_t first, int count) {
      for (int i = 0; i < count; ++i) values[i] = at(offset + first + i);
    });
  } else {
    const fn::Arange<double> at{call.real(0), call.real(1)};
    generate<double>(call.array(0), DType::Float64, kGrain, [=](double* values, int64_t first, int count) {
      const auto base = static_cast<double>(offset + first);
      for (int i = 0; i < count; ++i) values[i] = at(base + i);
    });
  }
}

}  // namespace sw
