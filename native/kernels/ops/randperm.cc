// A random permutation that can be evaluated on any range without computing the rest.
#include <numeric>

#include "shared/functions/permutation.h"
#include "support/generate.h"

namespace sw {
namespace {

using fn::Bijection;
using fn::kShuffleLimit;

void shuffle(uint16_t* values, int64_t n, uint64_t seed, uint64_t block) {
  std::iota(values, values + n, 0);
  PhiloxBlock words{};
  for (int64_t i = 0; i < n; ++i) {
    if (i % 2 == 0) words = philox(seed, block, i / 2);
    std::swap(values[i], values[fn::shufflePartner(words, i)]);
  }
}

void mixInto(uint32_t* __restrict target, const uint32_t* __restrict source, int count, uint32_t modulus,
             Bijection::Key key) {
  for (int i = 0; i < count; ++i) target[i] = Bijection::mixed(target[i], source[i], modulus, key);
}

// Takes a whole chunk through each round in turn, which vectorises.
void evaluate(const Bijection& bijection, int64_t* values, int64_t first, int count) {
  alignas(64) uint32_t high[kChunk], low[kChunk];
  const uint32_t lows = bijection.lows;
  uint32_t row = first / lows, column = first % lows;
  for (int i = 0; i < count; ++row, column = 0) {
    const int run = static_cast<int>(std::min<int64_t>(count - i, lows - column));
    std::fill_n(high + i, run, row);
    std::iota(low + i, low + i + run, column);
    i += run;
  }
  for (int round = 0; round < Bijection::kRounds; round += 2) {
    mixInto(high, low, count, bijection.highs, bijection.keys[round]);
    mixInto(low, high, count, lows, bijection.keys[round + 1]);
  }
  for (int i = 0; i < count; ++i) values[i] = static_cast<int64_t>(uint64_t{high[i]} * lows + low[i]);
  int64_t rare = 0;
  for (int i = 0; i < count; ++i) rare |= (values[i] >= bijection.n) | (values[i] < 2);
  for (int i = 0; rare && i < count; ++i) values[i] = bijection.settled(values[i]);
}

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
      evaluate(bijection, values, start + first, count);
    });
  }
}

}  // namespace sw
