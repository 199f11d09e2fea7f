// Philox4x32-10 (Salmon, Moraes, Dror and Shaw, "Parallel random numbers: as easy as 1, 2, 3", 2011).
#pragma once

#include "shared/standard.h"

namespace sw {

using PhiloxBlock = std::array<uint32_t, 4>;

// The key is `seed`; the counter's words are `block` and then `stream`, each with its low half first.
inline PhiloxBlock philox(uint64_t seed, uint64_t block, uint64_t stream = 0) {
  uint32_t c0 = block, c1 = block >> 32, c2 = stream, c3 = stream >> 32, k0 = seed, k1 = seed >> 32;
  for (int round = 0; round < 10; ++round, k0 += 0x9e3779b9, k1 += 0xbb67ae85) {
    const uint64_t p0 = uint64_t{0xd2511f53} * c0, p1 = uint64_t{0xcd9e8d57} * c2;
    c0 = static_cast<uint32_t>(p1 >> 32) ^ c1 ^ k0;
    c1 = static_cast<uint32_t>(p1);
    c2 = static_cast<uint32_t>(p0 >> 32) ^ c3 ^ k1;
    c3 = static_cast<uint32_t>(p0);
  }
  return {c0, c1, c2, c3};
}

}  // namespace sw
