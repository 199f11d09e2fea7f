// One element's update. The conditions are arguments, so that a loop can be compiled for each.
#pragma once

#include "shared/standard.h"

namespace sw::fn {

template <class T>
struct Sgd {
  T lr, decay, momentum, gain;

  SW_INLINE Sgd(double lr, double decay, double momentum, double dampening)
      : lr(lr), decay(decay), momentum(momentum), gain(1 - dampening) {}

  SW_INLINE T slope(T p, T grad, bool decays) const { return decays ? grad + decay * p : grad; }

  SW_INLINE T operator()(T p, T grad, bool decays) const { return p - lr * slope(p, grad, decays); }

  // The first step only `fills` the velocity.
  SW_INLINE T operator()(T p, T grad, T& velocity, bool decays, bool looksAhead, bool fills) const {
    const T g = slope(p, grad, decays), next = fills ? g : momentum * velocity + gain * g;
    velocity = next;
    return p - lr * (looksAhead ? g + momentum * next : next);
  }
};

template <class T>
struct Adam {
  T size, unbias, beta1, beta2, gain1, gain2, eps, decay, shrink;

  SW_INLINE Adam(double size, double correction, double beta1, double beta2, double eps, double decay, double shrink)
      : size(size),
        unbias(1 / correction),
        beta1(beta1),
        beta2(beta2),
        gain1(1 - beta1),
        gain2(1 - beta2),
        eps(eps),
        decay(decay),
        shrink(shrink) {}

  SW_INLINE T operator()(T p, T grad, T& means, T& squares, bool decays) const {
    const T g = decays ? grad + decay * p : grad;
    const T mean = beta1 * means + gain1 * g, square = beta2 * squares + gain2 * g * g;
    means = mean;
    squares = square;
    return p * shrink - size * mean / (std::sqrt(square) * unbias + eps);
  }
};

}  // namespace sw::fn
