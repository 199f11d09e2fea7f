// Prints the float32 operations per second of one core that does nothing but fused multiply-adds on its widest vectors.
#include <algorithm>
#include <chrono>
#include <cstdio>

#include "../../native/kernels/support/vector.h"

int main() {
  constexpr int kChains = 12, kTurns = 1000000;
  double best = 0;
  for (int batch = 0; batch < 100; ++batch) {
    sw::Floats sums[kChains] = {}, factor = {};
    asm volatile("" : "+x"(factor));
    const auto start = std::chrono::steady_clock::now();
    for (int turn = 0; turn < kTurns; ++turn) {
#pragma GCC unroll 12
      for (int k = 0; k < kChains; ++k) {
        sw::Floats sum = sw::fuse(factor, factor, sums[k]);
        asm volatile("" : "+x"(sum));
        sums[k] = sum;
      }
    }
    const std::chrono::duration<double> seconds = std::chrono::steady_clock::now() - start;
    best = std::max(best, 2.0 * sizeof factor / sizeof(float) * kChains * kTurns / seconds.count());
  }
  std::printf("{\"flops\": %g}\n", best);
}
