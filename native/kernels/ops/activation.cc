// Activations, as support/pointwise.h describes. A backward kernel takes the output's gradient, and then the input or
// the output of its function.
#include "shared/math.h"
#include "support/pointwise.h"

namespace sw {
namespace {

template <class T>
struct Normal {
  T cdf, density;
};

// The standard normal distribution, with one exp. The lower tail keeps its relative precision.
template <class T>
SW_INLINE Normal<T> normal(T x) {
  const T bell = math::decay(T(-0.5) * x * x);
  const T tail = T(0.5) * bell * math::scaledErfc(std::fabs(x) * T(0.7071067811865476));
  return {x < 0 ? tail : 1 - tail, bell * T(0.3989422804014327)};
}

// The tanh form of gelu is x sigmoid(x (kLinear + kCubic x^2)), since (1 + tanh(u)) / 2 is sigmoid(2 u).
constexpr double kLinear = 1.5957691216057308, kCubic = 0.044715 * kLinear;

template <class T>
SW_INLINE T geluGate(T x) {
  return math::sigmoid(x * std::fma(T(kCubic), x * x, T(kLinear)));
}

template <class T>
SW_INLINE T softplus(T x) {
  return (x < 0 ? 0 : x) + math::log1p(math::decay(-std::fabs(x)));
}

template <class T>
SW_INLINE T sixths(T x) {
  const T shifted = x + 3, raised = shifted < 0 ? 0 : shifted;
  return raised > 6 ? 6 : raised;
}

}  // namespace

SW_KERNEL(relu) {
  pointwise<kNumbers, 1>(call, [](auto x) {
    if constexpr (std::is_signed_v<decltype(x)>)
      return x < 0 ? decltype(x)(0) : x;
    else
      return x;
  });
}

SW_KERNEL(reluBackward) {
  pointwise<kFloats, 2>(call, [](auto grad, auto y) { return y <= 0 ? 0 : grad; });
}

SW_KERNEL(sigmoid) {
  pointwiseCostly<1>(call, [](auto x) { return math::sigmoid(x); });
}

SW_KERNEL(sigmoidBackward) {
  pointwise<kFloats, 2>(call, [](auto grad, auto y) { return grad * (1 - y) * y; });
}

SW_KERNEL(tanhBackward) {
  pointwise<kFloats, 2>(call, [](auto grad, auto y) { return grad * std::fma(-y, y, decltype(y)(1)); });
}

SW_KERNEL(silu) {
  pointwiseCostly<1>(call, [](auto x) { return x * math::sigmoid(x); });
}

SW_KERNEL(siluBackward) {
  pointwiseCostly<2>(call, [](auto grad, auto x) {
    const auto gate = math::sigmoid(x);
    return grad * gate * (1 + x * (1 - gate));
  });
}

SW_KERNEL(gelu) {
  pointwiseCostly<1>(call, [](auto x) { return x * normal(x).cdf; });
}

SW_KERNEL(geluBackward) {
  pointwiseCostly<2>(call, [](auto grad, auto x) {
    const auto at = normal(x);
    return grad * std::fma(x, at.density, at.cdf);
  });
}

SW_KERNEL(geluTanh) {
  pointwiseCostly<1>(call, [](auto x) { return x * geluGate(x); });
}

SW_KERNEL(geluTanhBackward) {
  pointwiseCostly<2>(call, [](auto grad, auto x) {
    using T = decltype(x);
    const T gate = geluGate(x);
    return grad * gate * std::fma(x * (1 - gate), std::fma(T(3 * kCubic), x * x, T(kLinear)), T(1));
  });
}

// Second scalar: the slope below 0.
SW_KERNEL(leakyRelu) {
  pointwise<kFloats, 1>(call, [slope = call.real(1)](auto x) { return x > 0 ? x : x * decltype(x)(slope); });
}

// Second scalar: alpha.
SW_KERNEL(elu) {
  pointwiseCostly<1>(call, [alpha = call.real(1)](auto x) { return x > 0 ? x : decltype(x)(alpha) * math::expm1(x); });
}

// Further scalars: beta and the threshold.
SW_KERNEL(softplus) {
  pointwiseCostly<1>(call, [beta = call.real(1), threshold = call.real(2)](auto x) {
    using T = decltype(x);
    return x * T(beta) > T(threshold) ? x : softplus(x * T(beta)) / T(beta);
  });
}

SW_KERNEL(logSigmoid) {
  pointwiseCostly<1>(call, [](auto x) { return (x > 0 ? 0 : x) - math::log1p(math::decay(-std::fabs(x))); });
}

SW_KERNEL(mish) {
  pointwiseCostly<1>(call, [](auto x) { return x * math::tanh(softplus(x)); });
}

SW_KERNEL(hardsigmoid) {
  pointwise<kFloats, 1>(call, [](auto x) { return sixths(x) / 6; });
}

SW_KERNEL(hardswish) {
  pointwise<kFloats, 1>(call, [](auto x) { return x * sixths(x) / 6; });
}

}  // namespace sw
