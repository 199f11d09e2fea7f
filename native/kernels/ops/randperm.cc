// A random permutation that can be evaluated on any range without computing the rest.
#include <cmath>
#include <numeric>

#include "shared/philox.h"
#include "support/generate.h"

namespace sw {
namespace {

// A Feistel network reaches too few of the permutations of a small set, so up to this size every rank shuffles it all.
constexpr int64_t kShuffleLimit = 4096;

void shuffle(uint16_t* values, int64_t n, uint64_t seed, uint64_t block) {
  std::iota(values, values + n, 0);
  PhiloxBlock words{};
  for (int64_t i = 0; i < n; ++i) {
    if (i % 2 == 0) words = philox(seed, block, i / 2);
    const uint64_t bits = (uint64_t{words[i % 2 * 2]} << 32) | words[i % 2 * 2 + 1];
    std::swap(values[i], values[static_cast<uint64_t>((static_cast<__uint128_t>(bits) * (i + 1)) >> 64)]);
  }
}

// A Feistel network on pairs (high, low) in [0, highs) x [0, lows). That grid exceeds n by less than one row, so the
// walk back into [0, n) is rarely needed.
class Bijection {
 public:
  Bijection(int64_t n, uint64_t seed, uint64_t block)
      : n_(n), lows_(static_cast<uint32_t>(std::ceil(std::sqrt(static_cast<double>(n))))) {
    highs_ = static_cast<uint32_t>((n + lows_ - 1) / lows_);
    for (int round = 0; round < kRounds; ++round) keys_[round] = philox(seed, block, round);
    swapsFirstTwo_ = philox(seed, block, kRounds)[0] & 1;
  }

  void evaluate(int64_t* values, int64_t first, int count) const {
    apply(values, first, count);
    int64_t rare = 0;
    for (int i = 0; i < count; ++i) rare |= (values[i] >= n_) | (values[i] < 2);
    for (int i = 0; rare && i < count; ++i) {
      while (values[i] >= n_) apply(values + i, values[i], 1);
      // The network's parity is biased; one random transposition makes it exactly fair.
      if (values[i] < 2) values[i] ^= swapsFirstTwo_;
    }
  }

 private:
  static constexpr int kRounds = 8;

  static void mixInto(uint32_t* __restrict target, const uint32_t* __restrict source, int count, uint32_t modulus,
                      const PhiloxBlock& key) {
    const uint32_t before = key[0], between = key[1];
    for (int i = 0; i < count; ++i) {
      uint32_t x = (source[i] ^ before) * 0x9e3779b1;
      x = ((x ^ (x >> 15)) + between) * 0x85ebca6b;
      x = (x ^ (x >> 13)) * 0xc2b2ae35;
      const uint32_t sum = target[i] + static_cast<uint32_t>((uint64_t{x} * modulus) >> 32);
      target[i] = std::min(sum, sum - modulus);
    }
  }

  void apply(int64_t* values, int64_t first, int count) const {
    alignas(64) uint32_t high[kChunk], low[kChunk];
    uint32_t row = first / lows_, column = first % lows_;
    for (int i = 0; i < count; ++row, column = 0) {
      const int run = static_cast<int>(std::min<int64_t>(count - i, lows_ - column));
      std::fill_n(high + i, run, row);
      std::iota(low + i, low + i + run, column);
      i += run;
    }
    for (int round = 0; round < kRounds; round += 2) {
      mixInto(high, low, count, highs_, keys_[round]);
      mixInto(low, high, count, lows_, keys_[round + 1]);
    }
    const uint32_t lows = lows_;
    for (int i = 0; i < count; ++i) values[i] = static_cast<int64_t>(uint64_t{high[i]} * lows + low[i]);
  }

  int64_t n_;
  uint32_t lows_, highs_, swapsFirstTwo_;
  PhiloxBlock keys_[kRounds];
};

}  // namespace

// Arrays: out. Scalars: n, the global index of out[0], seed, offset in the stream.
SW_KERNEL(randperm) {
  const Array& out = call.array(0);
  const int64_t n = call.integer(0), start = call.integer(1);
  require(n >= 0 && n <= int64_t{1} << 53 && start >= 0 && start <= n - out.size, "the range is outside [0, n)");
  const uint64_t seed = call.integer(2), block = static_cast<uint64_t>(call.integer(3)) / 4;
  if (out.size == 0) return;
  if (n <= kShuffleLimit) {
    uint16_t all[kShuffleLimit];
    shuffle(all, n, seed, block);
    generate<int64_t>(out, DType::Int64, kGrain, [&](int64_t* values, int64_t first, int count) {
      std::copy_n(all + start + first, count, values);
    });
  } else {
    const Bijection bijection(n, seed, block);
    generate<int64_t>(out, DType::Int64, kGrain / 4, [&](int64_t* values, int64_t first, int count) {
      bijection.evaluate(values, start + first, count);
    });
  }
}

}  // namespace sw
