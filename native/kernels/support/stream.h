// Writing past the caches, which spares reading the lines that are overwritten.
#pragma once

#include <algorithm>
#include <cstring>

#include "support/kernel.h"

#ifdef __AVX2__
#include <immintrin.h>
#endif

namespace sw {

#ifdef __AVX2__
constexpr bool kCanStream = true;

// Meanwhile it fetches as many bytes from each of `next`, so that reads and writes overlap.
inline void stream(char* to, const char* from, int64_t bytes, const char* const* next, int inputs) {
  int64_t i = std::min<int64_t>(bytes, -reinterpret_cast<uintptr_t>(to) & 63);
  std::memcpy(to, from, i);
  for (; i + 64 <= bytes; i += 64) {
    for (int k = 0; k < inputs; ++k) __builtin_prefetch(next[k] + i);
    for (const int64_t at : {i, i + 32}) {
      _mm256_stream_si256(reinterpret_cast<__m256i*>(to + at),
                          _mm256_loadu_si256(reinterpret_cast<const __m256i*>(from + at)));
    }
  }
  std::memcpy(to + i, from + i, bytes - i);
}

// A thread calls it after its last `stream`.
inline void finishStream() { _mm_sfence(); }
#else
constexpr bool kCanStream = false;
inline void stream(char*, const char*, int64_t, const char* const*, int) {}
inline void finishStream() {}
#endif

// Whether array 0 would leave the last cache before anything read it: the call touches as much memory as such caches
// usually hold, and does not read that array's lines anyway.
inline bool outrunsCache(const Call& call) {
  constexpr int64_t kCacheBytes = 32 << 20;
  const Array& out = call.array(0);
  int64_t bytes = 0;
  for (int k = 0; k < call.arrayCount(); ++k) {
    if (k > 0 && call.array(k).data == out.data) return false;
    bytes += call.array(k).size * itemSize(call.array(k).dtype);
  }
  return kCanStream && bytes >= kCacheBytes;
}

}  // namespace sw
