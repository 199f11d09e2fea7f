// Softmax, its logarithm and their gradients. A kernel named ...Rows takes whole rows along the dim in scalar 0. The
// others are the last step of the same arithmetic, given each row's statistics.
#include "support/lanes.h"
#include "support/moments.h"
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

// Fills `out` with exp(x - top) and returns its sum.
template <class T>
__attribute__((noinline)) double exponentiate(T* __restrict out, const T* x, T top, int64_t length) {
  // This is the slow pass, so it has the time to fetch what follows.
  int64_t done = 0;
  for (; done + kTile <= length; done += kTile) {
    prefetchAfter(x + done);
    prefetchAfter(out + done);
    for (int64_t i = done; i < done + kTile; ++i) out[i] = math::exp(x[i] - top);
  }
  for (int64_t i = done; i < length; ++i) out[i] = math::exp(x[i] - top);
  return sumRow(length, [=](int64_t i) { return out[i]; });
}

template <class T>
SW_INLINE T softmaxSlope(T grad, T output, T total) {
  return output * (grad - total);
}

template <class T>
SW_INLINE T logSoftmaxSlope(T grad, T output, T total) {
  return grad - math::exp(output) * total;
}

// Calls body(out, first input, last input, length) for each row.
template <class Body>
void eachRow(const Call& call, int inputs, Body body) {
  withFloatOf(call.array(1), [&](auto zero, DType type) {
    using T = decltype(zero);
    forEachRow(call, 1, 1 + inputs, type, [&](char* const* rows, int64_t length) {
      body(reinterpret_cast<T*>(rows[0]), reinterpret_cast<const T*>(rows[1]), reinterpret_cast<const T*>(rows[inputs]),
           length);
    });
  });
}

}  // namespace

// Arrays: out, in.
SW_KERNEL(softmaxRows) {
  eachRow(call, 1, [](auto* out, const auto* x, const auto*, int64_t length) {
    const auto top = topOf(x, length);
    const auto scale = static_cast<decltype(top)>(1 / exponentiate(out, x, top, length));
    for (int64_t i = 0; i < length; ++i) out[i] *= scale;
  });
}

// Arrays: out, in, the maxima, the reciprocals of the sums.
SW_KERNEL(softmax) {
  mapFloatInputs<3>(call, [](auto x, auto top, auto scale) { return math::exp(x - top) * scale; });
}

// Arrays: out, in.
SW_KERNEL(logSoftmaxRows) {
  eachRow(call, 1, [](auto* __restrict out, const auto* x, const auto*, int64_t length) {
    const auto top = topOf(x, length);
    const auto log = static_cast<decltype(top)>(math::log(exponentiate(out, x, top, length)));
    for (int64_t i = 0; i < length; ++i) out[i] = (x[i] - top) - log;
  });
}

// Arrays: out, in, the maxima, the logarithms of the sums.
SW_KERNEL(logSoftmax) {
  mapFloatInputs<3>(call, [](auto x, auto top, auto log) { return (x - top) - log; });
}

// Arrays: out, the float64 sums of exp(in - maximum), and what to add to their logarithms. An infinite maximum makes
// its sum NaN, and is itself the answer.
SW_KERNEL(shiftedLog) {
  mapFloatInputs<2>(call, [](double total, double top) { return std::isinf(top) ? top : top + math::log(total); });
}

// Arrays: out, grad, the forward output.
SW_KERNEL(softmaxBackwardRows) {
  eachRow(call, 2, [](auto* __restrict out, const auto* grad, const auto* y, int64_t length) {
    const auto total = static_cast<decltype(+*y)>(sumRow(
        length, [=](int64_t i) { return grad[i] * y[i]; }, grad, y));
    for (int64_t i = 0; i < length; ++i) out[i] = softmaxSlope(grad[i], y[i], total);
  });
}

// Arrays: out, grad, the forward output, the sums of their products.
SW_KERNEL(softmaxBackward) {
  mapFloatInputs<3>(call, [](auto grad, auto y, auto total) { return softmaxSlope(grad, y, total); });
}

// Arrays: out, grad, the forward output.
SW_KERNEL(logSoftmaxBackwardRows) {
  eachRow(call, 2, [](auto* __restrict out, const auto* grad, const auto* y, int64_t length) {
    const auto total = static_cast<decltype(+*y)>(sumRow(
        length, [=](int64_t i) { return grad[i]; }, grad, y));
    for (int64_t i = 0; i < length; ++i) out[i] = logSoftmaxSlope(grad[i], y[i], total);
  });
}

// Arrays: out, grad, the forward output, the sums of grad.
SW_KERNEL(logSoftmaxBackward) {
  mapFloatInputs<3>(call, [](auto grad, auto y, auto total) { return logSoftmaxSlope(grad, y, total); });
}

}  // namespace sw
