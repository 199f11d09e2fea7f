// Evenly spaced values, from their global index.
#pragma once

#include "shared/wrapping.h"

namespace sw::fn {

template <class T>
struct Arange {
  T start, step;

  SW_INLINE T operator()(T index) const { return wrapping(start) + wrapping(index) * wrapping(step); }
};

struct Linspace {
  // `last` is the last index. The ends are halved first, so that the span of two finite ones is finite.
  double start, end, last, halfStep = last > 0 ? (end / 2 - start / 2) / last : 0;

  // Measured from the nearer end, so that both ends are exact.
  SW_INLINE double operator()(double index) const {
    return 2 * index <= last ? start + halfStep * (2 * index) : end - halfStep * (2 * (last - index));
  }
};

}  // namespace sw::fn
