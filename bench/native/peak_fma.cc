// Prints the float32 operations per second of one core that does nothing but 256-bit fused multiply-adds.
#include <immintrin.h>

#include <algorithm>
#include <chrono>
#include <cstdio>

int main() {
  constexpr int kChains = 12, kTurns = 1000000;
  double best = 0;
  for (int batch = 0; batch < 100; ++batch) {
    __m256 sums[kChains] = {}, factor = _mm256_setzero_ps();
    asm volatile("" : "+x"(factor));
    const auto start = std::chrono::steady_clock::now();
    for (int turn = 0; turn < kTurns; ++turn) {
#pragma GCC unroll 12
      for (int k = 0; k < kChains; ++k) {
        __m256 sum = _mm256_fmadd_ps(factor, factor, sums[k]);
        asm volatile("" : "+x"(sum));
        sums[k] = sum;
      }
    }
    const std::chrono::duration<double> seconds = std::chrono::steady_clock::now() - start;
    best = std::max(best, 16.0 * kChains * kTurns / seconds.count());
  }
  std::printf("{\"flops\": %g}\n", best);
}
