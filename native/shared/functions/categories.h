// Draws of categories by their weights, in ways that no split of a row can change: no floats are ever summed.
#pragma once

#include "shared/functions/sampling.h"

namespace sw::fn {

// The logarithm of an exponential time over a positive weight. `word` is that of the position in the stream.
SW_INLINE double arrival(double weight, uint32_t word, uint64_t seed, uint64_t block, uint64_t position) {
  // Winners have tiny uniforms, so a second word keeps them from tying.
  const uint32_t fine = philox(seed, block + position / 4, 1)[position % 4];
  return math::log(-math::log1p(-openUnit(uint64_t{word} << 32 | fine))) - math::log(weight);
}

// Turns the weights of a row into whole numbers below 2^bits. Scaling by powers of two is exact.
class Tickets {
 public:
  SW_INLINE Tickets(double greatest, int64_t bits) {
    int exponent;
    std::frexp(greatest, &exponent);
    const int shift = static_cast<int>(bits) - exponent;
    first_ = std::ldexp(1.0, shift / 2);
    second_ = std::ldexp(1.0, shift - shift / 2);
  }

  SW_INLINE uint64_t of(double weight) const { return convert<int64_t>(weight * first_ * second_); }

 private:
  double first_, second_;
};

}  // namespace sw::fn
