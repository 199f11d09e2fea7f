// Softmax, its logarithm and their gradients. A kernel named ...Rows takes whole rows along the dim in scalar 0. The
// others are the last step of the same arithmetic, given each row's statistics.
#include "shared/functions/statistics.h"
#include "support/lanes.h"
#include "support/rows.h"

namespace sw {
namespace {

// Passes over NaN, which reaches the whole row through the sum anyway.
template <class T>
T topOf(const T* x, int64_t length) {
  const auto greater = [](T a, T b) { return a > b ? a : b; };
  Lanes<T, decltype(greater)> lanes(-std::numeric_limits<T>::infinity(), greater);
  lanes.take(length, [=](int64_t i) { return x[i]; });
  return lanes.total();
}

// Fills `out` with exp(x - top).
template <class T>
__attribute__((noinline)) void exponentiate(T* __restrict out, const T* x, T top, int64_t length) {
  // This is the slow pass, so it has the time to fetch what follows.
  int64_t done = 0;
  for (; done + kTile <= length; done += kTile) {
    prefetchAfter(x + done);
    prefetchAfter(out + done);
    for (int64_t i = done; i < done + kTile; ++i) out[i] = math::decay(x[i] - top);
  }
  for (int64_t i = done; i < length; ++i) out[i] = math::decay(x[i] - top);
}

// For arrays out and in. `out` is filled with the exponentials, whose sum gives the normalizer; then each element
// becomes finish(its exponential, itself, the maximum, that normalizer).
template <class Function, class Finish>
void forwardRows(const Call& call, Finish finish) {
  withFloatOf(call.array(1), [&](auto zero, DType type) {
    using T = decltype(zero);
    forEachBatch(call, 1, 2, type, [&](const RowBatch& batch) {
      const int64_t length = batch.length;
      T tops[RowBatch::kMost], normalizers[RowBatch::kMost];
      for (int r = 0; r < batch.count; ++r) tops[r] = topOf(batch.row<T>(1, r), length);
      for (int r = 0; r < batch.count; ++r) exponentiate(batch.row<T>(0, r), batch.row<T>(1, r), tops[r], length);
      for (int r = 0; r < batch.count; ++r) {
        const T* const out = batch.row<T>(0, r);
        normalizers[r] = static_cast<T>(Function::normalizer(sumRow(length, [=](int64_t i) { return out[i]; })));
      }
      for (int r = 0; r < batch.count; ++r) {
        const T *const powers = batch.row<T>(0, r), *const x = batch.row<T>(1, r), top = tops[r], own = normalizers[r];
        batch.finish<T>(r, [=](int64_t i) { return finish(powers[i], x[i], top, own); });
      }
    });
  });
}

// For arrays out, grad and the forward output y.
template <class Slope>
void backwardRows(const Call& call, Slope slope) {
  withFloatOf(call.array(1), [&](auto zero, DType type) {
    using T = decltype(zero);
    forEachBatch(call, 1, 3, type, [&](const RowBatch& batch) {
      const int64_t length = batch.length;
      T totals[RowBatch::kMost];
      for (int r = 0; r < batch.count; ++r) {
        const T *const grad = batch.row<T>(1, r), *const y = batch.row<T>(2, r);
        totals[r] = static_cast<T>(sumRow(
            length, [=](int64_t i) { return Slope::term(grad[i], y[i]); }, grad, y));
      }
      for (int r = 0; r < batch.count; ++r) {
        const T *const grad = batch.row<T>(1, r), *const y = batch.row<T>(2, r), total = totals[r];
        batch.finish<T>(r, [=](int64_t i) { return slope(grad[i], y[i], total); });
      }
    });
  });
}

}  // namespace

// Arrays: out, in.
SW_KERNEL(softmaxRows) {
  forwardRows<fn::Softmax>(call, [](auto power, auto, auto, auto scale) { return power * scale; });
}

// Arrays: out, in, the maxima, the reciprocals of the sums.
SW_KERNEL(softmax) { mapFloatInputs<3>(call, fn::Softmax{}); }

// Arrays: out, in.
SW_KERNEL(logSoftmaxRows) {
  forwardRows<fn::LogSoftmax>(call, [](auto, auto... operands) { return fn::LogSoftmax{}(operands...); });
}

// Arrays: out, in, the maxima, the logarithms of the sums.
SW_KERNEL(logSoftmax) { mapFloatInputs<3>(call, fn::LogSoftmax{}); }

// Arrays: out, the float64 sums of exp(in - maximum), and what to add to their logarithms.
SW_KERNEL(shiftedLog) { mapFloatInputs<2>(call, fn::ShiftedLog{}); }

// Arrays: out, grad, the forward output.
SW_KERNEL(softmaxBackwardRows) { backwardRows(call, fn::SoftmaxBackward{}); }

// Arrays: out, grad, the forward output, the sums of their products.
SW_KERNEL(softmaxBackward) { mapFloatInputs<3>(call, fn::SoftmaxBackward{}); }

// Arrays: out, grad, the forward output.
SW_KERNEL(logSoftmaxBackwardRows) { backwardRows(call, fn::LogSoftmaxBackward{}); }

// Arrays: out, grad, the forward output, the sums of grad.
SW_KERNEL(logSoftmaxBackward) { mapFloatInputs<3>(call, fn::LogSoftmaxBackward{}); }

}  // namespace sw
