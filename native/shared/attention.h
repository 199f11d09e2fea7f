// The arithmetic of attention beside its products.
#pragma once

#include "shared/chains.h"
#include "shared/math.h"

namespace sw {

// For the gradients of keys and values, for which the CPU takes a cache line of queries at a time.
template <class T>
constexpr Chains queryChains() {
  return {64 / sizeof(T), 512};
}

// The sums that normalise the weights add this many terms in their own type, and those sums in float64. Every term of
// a query's gradient shares their error.
constexpr int64_t kSoftmaxChain = 16;

// The total of a query's weights is 0 if all its keys are masked, and so then are its results.
template <class T>
SW_INLINE T overTotal(double sum, double total) {
  return static_cast<T>(total == 0 ? 0 : sum / total);
}

// The gradient of an unscaled score, from that of its normalised weight and the weighted mean of those.
template <class T>
SW_INLINE T scoreSlope(T weightSlope, T mean, T weight, T scale) {
  return (weightSlope - mean) * weight * scale;
}

// The part of a query's weights that one rank's keys have. Each rank's greatest score and total are `step` apart.
template <class T>
SW_INLINE T shareOfRank(const T* pairs, int64_t step, int64_t ranks, int64_t own) {
  T top = pairs[0], total = 0;
  for (int64_t rank = 1; rank < ranks; ++rank) top = std::max(top, pairs[rank * step]);
  const auto weightOf = [&](int64_t rank) { return pairs[rank * step + 1] * math::exp(pairs[rank * step] - top); };
  for (int64_t rank = 0; rank < ranks; ++rank) total += weightOf(rank);
  return total == 0 ? 0 : weightOf(own) / total;
}

}  // namespace sw
