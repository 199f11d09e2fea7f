// Layer and RMS normalisation and their gradients; the second is the first without centering.
//
// A kernel named ...Rows takes whole rows. Its scalars are the dim, eps and whether to center, and its weight and bias
// are dense rows in the type of the arithmetic. The others are steps of the same arithmetic, given each row's
// statistics.
#include "support/lanes.h"
#include "support/moments.h"
#include "support/rows.h"

namespace sw {
namespace {

template <class T>
struct Moments {
  T mean, scale;

  SW_INLINE T standardized(T x) const { return (x - mean) * scale; }

  // The gradient of x, from that of its standardized value `unit`, that gradient's mean, and the mean of its product
  // with `unit`.
  SW_INLINE T slope(T grad, T unit, T drift, T stretch) const { return ((grad - drift) - unit * stretch) * scale; }
};

template <class T, class Term>
T meanOf(int64_t length, Term term) {
  return static_cast<T>(sumRow(length, term) / static_cast<double>(length) + 0.0);
}

template <class T>
__attribute__((noinline)) Moments<T> momentsOf(const T* x, int64_t length, double eps, bool centers) {
  const T mean = centers ? meanOf<T>(length, [=](int64_t i) { return x[i]; }) : 0;
  const double squares = sumRow(
      length, [=](int64_t i) { return squaredDeviation(x[i], mean); }, x);
  return {mean, static_cast<T>(raised(squares / static_cast<double>(length) + eps, -0.5))};
}

template <class T>
const T* parameter(const Call& call, int i, DType type) {
  const Array &array = call.array(i), &lead = call.array(0);
  require(array.dtype == type && array.contiguous() && array.size == lead.shape[call.dim(0, lead)],
          "a weight or bias must be one dense row");
  return array.as<T>();
}

template <class T>
void normalizeRow(T* __restrict out, const T* x, const T* weight, const T* bias, Moments<T> moments, int64_t length) {
  for (int64_t i = 0; i < length; ++i) out[i] = moments.standardized(x[i]) * weight[i] + bias[i];
}

template <class T>
void differentiateRow(T* __restrict out, T* __restrict terms, const T* grad, const T* x, const T* weight,
                      Moments<T> moments, bool centers, int64_t length) {
  const T drift = centers ? meanOf<T>(length, [=](int64_t i) { return grad[i] * weight[i]; }) : 0;
  const T stretch = meanOf<T>(length, [=](int64_t i) { return (grad[i] * weight[i]) * moments.standardized(x[i]); });
  for (int64_t i = 0; i < length; ++i) {
    const T unit = moments.standardized(x[i]);
    out[i] = moments.slope(grad[i] * weight[i], unit, drift, stretch);
    terms[i] = grad[i] * unit;
  }
}

}  // namespace

// Arrays: out, in, weight, bias.
SW_KERNEL(normalizeRows) {
  const double eps = call.real(1);
  const bool centers = call.integer(2) != 0;
  withFloatOf(call.array(1), [&](auto zero, DType type) {
    using T = decltype(zero);
    const T *weight = parameter<T>(call, 2, type), *bias = parameter<T>(call, 3, type);
    forEachRow(call, 1, 2, type, [&](char* const* rows, int64_t length) {
      const T* const x = reinterpret_cast<const T*>(rows[1]);
      normalizeRow(reinterpret_cast<T*>(rows[0]), x, weight, bias, momentsOf(x, length, eps, centers), length);
    });
  });
}

// Arrays: out, in, the means, the scales, weight, bias.
SW_KERNEL(normalize) {
  mapFloatInputs<5>(call, [](auto x, auto mean, auto scale, auto weight, auto bias) {
    return Moments<decltype(x)>{mean, scale}.standardized(x) * weight + bias;
  });
}

// Arrays: the gradient of `in`, the terms of the weight's gradient, grad, in, weight.
SW_KERNEL(normalizeBackwardRows) {
  const double eps = call.real(1);
  const bool centers = call.integer(2) != 0;
  withFloatOf(call.array(3), [&](auto zero, DType type) {
    using T = decltype(zero);
    const T* const weight = parameter<T>(call, 4, type);
    forEachRow(call, 2, 4, type, [&](char* const* rows, int64_t length) {
      T* const* const row = reinterpret_cast<T* const*>(rows);
      differentiateRow<T>(row[0], row[1], row[2], row[3], weight, momentsOf(row[3], length, eps, centers), centers,
                          length);
    });
  });
}

// Arrays: out, then the arguments of Moments::slope, then the scales.
SW_KERNEL(normalizeBackward) {
  mapFloatInputs<5>(call, [](auto grad, auto unit, auto drift, auto stretch, auto scale) {
    return Moments<decltype(grad)>{0, scale}.slope(grad, unit, drift, stretch);
  });
}

}  // namespace sw
