// The arithmetic of sums along a dim, and of what is computed from them. Kernels for whole rows share it with those
// that go a step at a time, so that both give the same bits.
#pragma once

#include "shared/math.h"

namespace sw::fn {

struct ShiftedExp {
  template <class T>
  SW_INLINE T operator()(T x, T top) const {
    return math::exp(x - top);
  }
};

struct SquaredDeviation {
  template <class T>
  SW_INLINE T operator()(T x, T center) const {
    return (x - center) * (x - center);
  }
};

// Calls `use` with the function |x|^p, which for p = 0 counts what is not zero. It ignores a second operand.
template <class Use>
SW_INLINE auto withPowerOfSize(double p, Use use) {
  if (p == 2) return use([](double x, double) { return x * x; });
  if (p == 1) return use([](double x, double) { return std::fabs(x); });
  if (p == 0) return use([](double x, double) { return x != 0 ? 1.0 : 0.0; });
  return use([=](double x, double) { return math::exp(p * math::log(std::fabs(x))); });
}

// For a base that is 0 or more, or NaN. The usual exponents are exact or rounded once or twice.
struct Rescale {
  double divisor, shift, exponent;

  SW_INLINE double operator()(double total) const {
    const double x = total / divisor + shift;
    if (exponent == 1) return x;
    if (exponent == -1) return 1 / x;
    if (exponent == 2) return x * x;
    if (exponent == 0.5) return std::sqrt(x);
    if (exponent == -0.5) return 1 / std::sqrt(x);
    return math::exp(exponent * math::log(x));
  }
};

// An infinite maximum makes its sum NaN, and is itself the answer.
struct ShiftedLog {
  SW_INLINE double operator()(double total, double top) const { return std::isinf(top) ? top : top + math::log(total); }
};

struct Softmax {
  // From the row's sum of `ShiftedExp`.
  static SW_INLINE double normalizer(double sum) { return 1 / sum; }

  template <class T>
  SW_INLINE T operator()(T x, T top, T scale) const {
    return math::exp(x - top) * scale;
  }
};

struct LogSoftmax {
  static SW_INLINE double normalizer(double sum) { return math::log(sum); }

  template <class T>
  SW_INLINE T operator()(T x, T top, T log) const {
    return (x - top) - log;
  }
};

// `y` is the forward output, and `total` the row's sum of `term`.
struct SoftmaxBackward {
  template <class T>
  static SW_INLINE T term(T grad, T y) {
    return grad * y;
  }

  template <class T>
  SW_INLINE T operator()(T grad, T y, T total) const {
    return y * (grad - total);
  }
};

struct LogSoftmaxBackward {
  template <class T>
  static SW_INLINE T term(T grad, T) {
    return grad;
  }

  template <class T>
  SW_INLINE T operator()(T grad, T y, T total) const {
    return grad - math::exp(y) * total;
  }
};

template <class T>
SW_INLINE T meanFrom(double sum, int64_t length) {
  return static_cast<T>(Rescale{static_cast<double>(length), 0, 1}(sum));
}

// The reciprocal of the standard deviation.
template <class T>
SW_INLINE T scaleFrom(double squares, int64_t length, double eps) {
  return static_cast<T>(Rescale{static_cast<double>(length), eps, -0.5}(squares));
}

template <class T>
struct Moments {
  T mean, scale;

  SW_INLINE T standardized(T x) const { return (x - mean) * scale; }
};

struct Normalize {
  template <class T>
  SW_INLINE T operator()(T x, T mean, T scale, T weight, T bias) const {
    return Moments<T>{mean, scale}.standardized(x) * weight + bias;
  }
};

// The gradient of x, from that of its standardized value `unit`, that gradient's mean, and the mean of its product
// with `unit`.
struct NormalizeBackward {
  template <class T>
  SW_INLINE T operator()(T grad, T unit, T drift, T stretch, T scale) const {
    return ((grad - drift) - unit * stretch) * scale;
  }
};

}  // namespace sw::fn
