// Data checks. Each lowers its fault word, which starts with all bits set, to the first position that is bad.
#include "cuda/kernels/support/grid.h"
#include "cuda/kernels/support/ref.h"

namespace sw {

struct Outside {
  int64_t least, most;

  bool operator()(const Ref& values, int64_t i) const {
    const auto value = values.load<int64_t>(i);
    return value < least || value > most;
  }
};

struct Improper {
  double most;

  bool operator()(const Ref& values, int64_t i) const {
    const auto value = values.load<double>(i);
    return !(value >= 0 && value <= most && std::isfinite(value));
  }
};

struct BadTarget {
  int64_t classes, ignored;

  bool operator()(const Ref& values, int64_t i) const {
    const auto target = values.load<int64_t>(i);
    return target != ignored && (target < 0 || target >= classes);
  }
};

template <class Test>
__global__ void findFirst(unsigned long long* fault, Ref values, int64_t count, Test isBad) {
  for (int64_t i = threadInGrid(); i < count; i += threadsInGrid()) {
    if (!isBad(values, i)) continue;
    atomicMin(fault, static_cast<unsigned long long>(i));
    return;
  }
}

}  // namespace sw
