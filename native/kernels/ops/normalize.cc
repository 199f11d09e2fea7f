// Layer and RMS normalisation and their gradients; the second is the first without centering.
//
// A kernel named ...Rows takes whole rows. Its scalars are the dim, eps and whether to center, and its weight and bias
// are dense rows in the type of the arithmetic. The others are steps of the same arithmetic, given each row's
// statistics.
#include "shared/functions/statistics.h"
#include "support/lanes.h"
#include "support/rows.h"

namespace sw {
namespace {

using fn::Moments;

template <class T, class Term, class... Stream>
SW_INLINE T meanOf(int64_t length, Term term, Stream... streams) {
  return fn::meanFrom<T>(sumRow(length, term, streams...), length);
}

template <class T>
void findMoments(Moments<T>* moments, const RowBatch& batch, int operand, double eps, bool centers) {
  for (int r = 0; r < batch.count; ++r) {
    const T* const x = batch.row<T>(operand, r);
    moments[r].mean = centers ? meanOf<T>(
                                    batch.length, [=](int64_t i) { return x[i]; }, batch.row<T>(0, r))
                              : 0;
  }
  for (int r = 0; r < batch.count; ++r) {
    const T *const x = batch.row<T>(operand, r), mean = moments[r].mean;
    const double squares = sumRow(
        batch.length, [=](int64_t i) { return fn::SquaredDeviation{}(x[i], mean); }, x);
    moments[r].scale = fn::scaleFrom<T>(squares, batch.length, eps);
  }
}

template <class T>
const T* parameter(const Call& call, int i, DType type) {
  const Array &array = call.array(i), &lead = call.array(0);
  require(array.dtype == type && array.contiguous() && array.size == lead.shape[call.dim(0, lead)],
          "a weight or bias must be one dense row");
  return array.as<T>();
}

template <class T>
void normalizeBatch(const RowBatch& batch, const Moments<T>* moments, const T* weight, const T* bias) {
  for (int r = 0; r < batch.count; ++r) {
    const T* const x = batch.row<T>(1, r);
    const Moments<T> own = moments[r];
    batch.finish<T>(r, [=](int64_t i) { return fn::Normalize{}(x[i], own.mean, own.scale, weight[i], bias[i]); });
  }
}

template <class T>
void differentiateBatch(const RowBatch& batch, const Moments<T>* moments, const T* weight, bool centers) {
  const int64_t length = batch.length;
  T drifts[RowBatch::kMost], stretches[RowBatch::kMost];
  for (int r = 0; r < batch.count; ++r) {
    const T *const grad = batch.row<T>(2, r), *const x = batch.row<T>(3, r);
    const Moments<T> own = moments[r];
    drifts[r] = centers ? meanOf<T>(length, [=](int64_t i) { return grad[i] * weight[i]; }) : 0;
    stretches[r] = meanOf<T>(
        length, [=](int64_t i) { return (grad[i] * weight[i]) * own.standardized(x[i]); }, grad);
  }
  for (int r = 0; r < batch.count; ++r) {
    const T *const grad = batch.row<T>(2, r), *const x = batch.row<T>(3, r), drift = drifts[r], stretch = stretches[r];
    const Moments<T> own = moments[r];
    T* const terms = batch.row<T>(1, r);
    batch.finish<T>(r, [=](int64_t i) {
      const T given = grad[i], unit = own.standardized(x[i]);
      terms[i] = given * unit;
      return fn::NormalizeBackward{}(given * weight[i], unit, drift, stretch, own.scale);
    });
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
    forEachBatch(call, 1, 2, type, [&](const RowBatch& batch) {
      Moments<T> moments[RowBatch::kMost];
      findMoments(moments, batch, 1, eps, centers);
      normalizeBatch(batch, moments, weight, bias);
    });
  });
}

// Arrays: out, in, the means, the scales, weight, bias.
SW_KERNEL(normalize) { mapFloatInputs<5>(call, fn::Normalize{}); }

// Arrays: the gradient of `in`, the terms of the weight's gradient, grad, in, weight.
SW_KERNEL(normalizeBackwardRows) {
  const double eps = call.real(1);
  const bool centers = call.integer(2) != 0;
  withFloatOf(call.array(3), [&](auto zero, DType type) {
    using T = decltype(zero);
    const T* const weight = parameter<T>(call, 4, type);
    forEachBatch(call, 2, 4, type, [&](const RowBatch& batch) {
      Moments<T> moments[RowBatch::kMost];
      findMoments(moments, batch, 3, eps, centers);
      differentiateBatch(batch, moments, weight, centers);
    });
  });
}

// Arrays: out, then the arguments of its function.
SW_KERNEL(normalizeBackward) { mapFloatInputs<5>(call, fn::NormalizeBackward{}); }

}  // namespace sw
