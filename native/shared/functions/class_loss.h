// The loss of one row against a class index, and its gradient.
#pragma once

#include "shared/math.h"

namespace sw::fn {

struct ClassLoss {
  double smoothing, classes;
  // The sum of the weights that smoothing reaches: all, or none.
  double smoothedWeights;

  // From the target's weight, and the row's top, its pick, its sum of exp(x - top) and its weighted sum.
  SW_INLINE double operator()(double weight, double top, double pick, double total, double sum) const {
    // The logarithm joins last, as a large top would swallow it.
    const double log = math::log(total), loss = (1 - smoothing) * weight * ((top - pick) + log);
    if (smoothing == 0) return loss;
    return loss + smoothing / classes * ((smoothedWeights * top - sum) + smoothedWeights * log);
  }

  // A class's gradient is its probability times `scale`, less `share` times its weight, and less `own` at the target.
  template <class T>
  struct Slopes {
    T scale, own;
    double share;
  };

  template <class T>
  SW_INLINE Slopes<T> slopes(double grad, double weight) const {
    const double mass = (1 - smoothing) * weight;
    return {static_cast<T>(grad * (mass + smoothing / classes * smoothedWeights)), static_cast<T>(grad * mass),
            grad * smoothing / classes};
  }
};

}  // namespace sw::fn
