// The arithmetic of the layer norm in `transition`.
#pragma once

#include "shared/standard.h"

namespace sw {

// Element i of a row is added to lane i % kNormLanes in float64. The upper half of the lanes then joins the lower,
// until one is left.
constexpr int kNormLanes = 16;

template <class SumOf>
SW_INLINE double joinNormLanes(SumOf sumOf) {
  double sums[kNormLanes];
  for (int lane = 0; lane < kNormLanes; ++lane) sums[lane] = sumOf(lane);
  for (int half = kNormLanes / 2; half > 0; half /= 2) {
    for (int lane = 0; lane < half; ++lane) sums[lane] += sums[lane + half];
  }
  return sums[0];
}

struct RowNorm {
  // meanOf(term) is the mean of term(x) over the row.
  template <class MeanOf>
  SW_INLINE RowNorm(MeanOf meanOf, double eps) : mean(meanOf([](double x) { return x; })) {
    scale = 1 / std::sqrt(meanOf([mean = mean](double x) { return (x - mean) * (x - mean); }) + eps);
  }

  template <class T>
  SW_INLINE T operator()(T x, T weight, T bias) const {
    return std::fma(static_cast<T>((x - mean) * scale), weight, bias);
  }

  double mean, scale;
};

}  // namespace sw
