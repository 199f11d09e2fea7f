#include "support/walk.h"

#include <algorithm>

namespace sw {

Walk::Walk(const Array& lead, int skipDim) : ndim_(lead.ndim), skipDim_(skipDim) {
  for (int d = 0; d < ndim_; ++d) shape_[d] = d == skipDim ? 1 : lead.shape[d];
  addStrides(lead.strides);
}

Walk& Walk::add(const Array& array) {
  require(array.ndim <= ndim_, "an array has too many dims to broadcast");
  int64_t strides[kMaxDims];
  for (int d = 0; d < ndim_; ++d) {
    const int own = d - (ndim_ - array.ndim);
    const bool repeats = own < 0 || d == skipDim_ || array.shape[own] == 1;
    require(repeats || array.shape[own] == shape_[d], "the arrays' shapes do not broadcast");
    strides[d] = repeats ? 0 : array.strides[own];
  }
  return addStrides(strides);
}

Walk& Walk::addStrides(const int64_t* strides) {
  require(operands_ < kMaxArrays, "a walk has too many operands");
  for (int d = 0; d < ndim_; ++d) strides_[d][operands_] = strides[d];
  ++operands_;
  return *this;
}

// Orders the dims as the lead lies in memory, and merges neighbours that every operand crosses evenly.
void Walk::simplify() {
  const auto outer = [&](int a, int b) { return strides_[a][0] > strides_[b][0]; };
  for (int d = 1; d < ndim_; ++d) {
    for (int e = d; e > 0 && outer(e, e - 1); --e) {
      std::swap(shape_[e], shape_[e - 1]);
      std::swap_ranges(strides_[e], strides_[e] + operands_, strides_[e - 1]);
    }
  }
  int kept = 0;
  for (int d = 0; d < ndim_; ++d) {
    if (shape_[d] == 1) continue;
    bool merges = kept > 0;
    for (int k = 0; merges && k < operands_; ++k) merges = strides_[kept - 1][k] == strides_[d][k] * shape_[d];
    const int target = merges ? kept - 1 : kept++;
    shape_[target] = merges ? shape_[target] * shape_[d] : shape_[d];
    for (int k = 0; k < operands_; ++k) strides_[target][k] = strides_[d][k];
  }
  if (kept == 0) {
    shape_[kept++] = 1;
    std::fill_n(strides_[0], operands_, 1);
  }
  ndim_ = kept;
}

void Walk::visit(int64_t begin, int64_t end, FunctionRef<void(const Row&)> body) const {
  int64_t index[kMaxDims], offsets[kMaxArrays];
  std::fill_n(offsets, operands_, 0);
  const auto advance = [&](int d, int64_t by) {
    index[d] += by;
    for (int k = 0; k < operands_; ++k) offsets[k] += by * strides_[d][k];
  };
  const int last = ndim_ - 1;
  std::fill_n(index, ndim_, 0);
  for (int64_t d = last, rest = begin; rest > 0; rest /= shape_[d--]) advance(d, rest % shape_[d]);
  for (;;) {
    const int64_t count = std::min(shape_[last] - index[last], end - begin);
    body({offsets, strides_[last], count});
    if ((begin += count) == end) return;
    int d = last;
    do {
      advance(d, -index[d]);
      --d;
    } while (index[d] + 1 == shape_[d]);
    advance(d, 1);
  }
}

int64_t Walk::peelShortRows(int64_t most, int64_t* steps) {
  simplify();
  const int last = ndim_ - 1;
  if (last == 0 || shape_[last] == 0 || shape_[last] > most) return 0;
  std::copy_n(strides_[last], operands_, steps);
  ndim_ = last;
  return shape_[last];
}

void Walk::run(int64_t grain, FunctionRef<void(const Row&)> body) {
  int64_t size = 1;
  for (int d = 0; d < ndim_; ++d) size *= shape_[d];
  if (size == 0) return;
  simplify();
  parallelFor(size, grain, [&](int64_t begin, int64_t end) { visit(begin, end, body); });
}

}  // namespace sw
