// One pass that updates a parameter and its state. All arrays are contiguous.
#include "cuda/kernels/support/grid.h"
#include "cuda/kernels/support/ref.h"
#include "shared/functions/optimizers.h"

namespace sw {

template <class T>
__global__ void sgdStep(int64_t count, Ref parameter, Ref grad, T* buffer, std::array<double, 6> s) {
  const fn::Sgd<T> step(s[0], s[1], s[2], s[3]);
  const bool decays = step.decay != 0, looksAhead = s[4] != 0, fills = s[5] != 0;
  forEachItem(count, [&](int64_t i) {
    const T p = parameter.load<T>(i), g = grad.load<T>(i);
    parameter.store(i, buffer ? step(p, g, buffer[i], decays, looksAhead, fills) : step(p, g, decays));
  });
}

template <class T>
__global__ void adamStep(int64_t count, Ref parameter, Ref grad, T* means, T* squares, std::array<double, 7> s) {
  const fn::Adam<T> step(s[0], s[1], s[2], s[3], s[4], s[5], s[6]);
  forEachItem(count, [&](int64_t i) {
    parameter.store(i, step(parameter.load<T>(i), grad.load<T>(i), means[i], squares[i], step.decay != 0));
  });
}

}  // namespace sw
