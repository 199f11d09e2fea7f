// A random permutation of [0, n) that can be evaluated anywhere without computing the rest.
#pragma once

#include "shared/philox.h"

namespace sw::fn {

// A Feistel network reaches too few of the permutations of a small set, so up to this size every rank shuffles it all.
constexpr int64_t kShuffleLimit = 4096;

// The shuffle goes up from 0 and swaps each place i with this one. `words` is block i / 2 of the upper counter.
SW_INLINE int64_t shufflePartner(const PhiloxBlock& words, int64_t i) {
  const uint64_t bits = i % 2 ? uint64_t{words[2]} << 32 | words[3] : uint64_t{words[0]} << 32 | words[1];
  return mulHigh(bits, i + 1);
}

// A Feistel network on pairs (high, low) in [0, highs) x [0, lows). That grid exceeds n by less than one row, so the
// walk back into [0, n) is rarely needed.
struct Bijection {
  static constexpr int kRounds = 8;

  struct Key {
    uint32_t before, between;
  };

  int64_t n;
  uint32_t lows, highs, swapsFirstTwo;
  Key keys[kRounds];

  Bijection(int64_t n, uint64_t seed, uint64_t block)
      : n(n), lows(static_cast<uint32_t>(std::ceil(std::sqrt(static_cast<double>(n))))) {
    highs = static_cast<uint32_t>((n + lows - 1) / lows);
    for (int round = 0; round < kRounds; ++round) {
      const PhiloxBlock words = philox(seed, block, round);
      keys[round] = {words[0], words[1]};
    }
    swapsFirstTwo = philox(seed, block, kRounds)[0] & 1;
  }

  // One round. The even ones mix `low` into `high`, and the odd ones `high` into `low`.
  static SW_INLINE uint32_t mixed(uint32_t target, uint32_t source, uint32_t modulus, Key key) {
    uint32_t x = (source ^ key.before) * 0x9e3779b1;
    x = ((x ^ (x >> 15)) + key.between) * 0x85ebca6b;
    x = (x ^ (x >> 13)) * 0xc2b2ae35;
    const uint32_t sum = target + static_cast<uint32_t>((uint64_t{x} * modulus) >> 32);
    return std::min(sum, sum - modulus);
  }

  // All the rounds, from a place in the grid to another.
  SW_INLINE int64_t network(int64_t place) const {
    uint32_t high = place / lows, low = place % lows;
    for (int round = 0; round < kRounds; round += 2) {
      high = mixed(high, low, highs, keys[round]);
      low = mixed(low, high, lows, keys[round + 1]);
    }
    return static_cast<int64_t>(uint64_t{high} * lows + low);
  }

  // The permutation at i, given network(i).
  SW_INLINE int64_t settled(int64_t place) const {
    while (place >= n) place = network(place);
    // The network's parity is biased; one random transposition makes it exactly fair.
    return place < 2 ? place ^ swapsFirstTwo : place;
  }
};

}  // namespace sw::fn
