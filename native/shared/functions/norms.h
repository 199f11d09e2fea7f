// A row's power is the sum of |x|^p, or for an infinite p the extreme |x|.
#pragma once

#include "shared/order.h"
#include "shared/powers.h"

namespace sw::fn {

struct Norm {
  double p;

  SW_INLINE double identity() const { return std::isinf(p) && p < 0 ? -p : 0; }

  SW_INLINE double term(double x) const {
    const double size = std::fabs(x);
    if (p == 2) return size * size;
    if (p == 0) return size != 0;
    return p == 1 || std::isinf(p) ? size : math::pow(size, p);
  }

  // Joins powers.
  SW_INLINE double operator()(double a, double b) const {
    return !std::isinf(p) ? a + b : p > 0 ? maximum(a, b) : minimum(a, b);
  }

  // What brings a row of this power down to the norm `most`, or 1 if it is not above that.
  SW_INLINE double limiting(double power, double most) const {
    const double norm = p == 2 ? std::sqrt(power) : p == 1 || p == 0 || std::isinf(p) ? power : math::pow(power, 1 / p);
    return norm > most ? most / (norm + 1e-7) : 1;
  }
};

}  // namespace sw::fn
