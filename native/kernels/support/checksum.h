// A hash of some bytes, for telling whether two processes have the same. It is equal for every instruction set.
#pragma once

#include <cstddef>
#include <cstdint>
#include <cstring>

namespace sw {

// One to one in either argument, so that a single word never differs unnoticed. A product carries a change only
// upwards, so it takes both shifts and both products to spread that of a float's sign over all bits.
inline uint32_t absorb(uint32_t state, uint32_t word) {
  uint32_t x = state ^ word;
  x = (x ^ (x >> 16)) * 0x9e3779b1u;
  return (x ^ (x >> 15)) * 0x85ebca6bu;
}

inline uint32_t checksumOf(const uint8_t* bytes, size_t size) {
  // Enough chains to hide the latency of a vector multiplication.
  constexpr size_t kLanes = 128, kWord = sizeof(uint32_t), kRow = kLanes * kWord;
  const auto wordAt = [bytes](size_t at) {
    uint32_t word;
    std::memcpy(&word, bytes + at, kWord);
    return word;
  };
  uint32_t hash = 1;
  size_t at = 0;
  if (size >= kRow) {
    uint32_t lanes[kLanes];
    for (uint32_t& lane : lanes) lane = 1;
    for (; at + kRow <= size; at += kRow) {
      for (size_t i = 0; i < kLanes; ++i) lanes[i] = absorb(lanes[i], wordAt(at + i * kWord));
    }
    for (const uint32_t lane : lanes) hash = absorb(hash, lane);
  }
  for (; at + kWord <= size; at += kWord) hash = absorb(hash, wordAt(at));
  for (; at < size; ++at) hash = absorb(hash, bytes[at]);
  return absorb(hash, static_cast<uint32_t>(size));
}

}  // namespace sw
