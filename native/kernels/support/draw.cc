#include "support/draw.h"

#include <algorithm>
#include <utility>

#include "shared/philox.h"
#include "support/map.h"
#include "support/walk.h"

#ifdef __AVX2__
#include <immintrin.h>
#endif

namespace sw {
namespace {

#ifdef __AVX2__

// Four blocks, one in each 64-bit lane. The high half of a lane is junk, which the multiplication does not read.
struct Lanes {
  __m256i c0, c1, c2, c3;

  Lanes() = default;
  explicit Lanes(__m256i blocks) : c0(blocks), c1(_mm256_srli_epi64(blocks, 32)), c2(_mm256_setzero_si256()), c3(c2) {}

  void round(__m256i k0, __m256i k1) {
    const __m256i p0 = _mm256_mul_epu32(c0, _mm256_set1_epi64x(0xd2511f53));
    const __m256i p1 = _mm256_mul_epu32(c2, _mm256_set1_epi64x(0xcd9e8d57));
    c0 = _mm256_srli_epi64(p1, 32) ^ (c1 ^ k0);
    c2 = _mm256_srli_epi64(p0, 32) ^ (c3 ^ k1);
    c1 = p1;
    c3 = p0;
  }

  void store(uint32_t* words) const {
    const __m256i front = _mm256_blend_epi32(c0, _mm256_slli_epi64(c1, 32), 0xaa);
    const __m256i back = _mm256_blend_epi32(c2, _mm256_slli_epi64(c3, 32), 0xaa);
    _mm256_storeu_si256(reinterpret_cast<__m256i*>(words), _mm256_unpacklo_epi64(front, back));
    _mm256_storeu_si256(reinterpret_cast<__m256i*>(words + 8), _mm256_unpackhi_epi64(front, back));
  }
};

// Writes the blocks that hold words `first`, `first + step` and so on, which count from block `origin`.
void fillBlocks(uint32_t* words, uint64_t seed, uint64_t origin, uint64_t first, uint64_t step, int count) {
  __m256i keys[10][2];
  for (uint32_t round = 0; round < 10; ++round) {
    keys[round][0] = _mm256_set1_epi32(static_cast<uint32_t>(seed) + round * 0x9e3779b9);
    keys[round][1] = _mm256_set1_epi32(static_cast<uint32_t>(seed >> 32) + round * 0xbb67ae85);
  }
  // Lanes 1 and 2 trade places, so that `store` need not cross the halves of a register.
  __m256i at = _mm256_set1_epi64x(first) + _mm256_setr_epi64x(0, 2 * step, step, 3 * step);
  const __m256i block = _mm256_set1_epi64x(origin), onward = _mm256_set1_epi64x(4 * step);
  int done = 0;
  const auto advance = [&](auto groups) {
    Lanes lanes[decltype(groups)::value];
#pragma GCC unroll 3
    for (Lanes& each : lanes) {
      each = Lanes(block + _mm256_srli_epi64(at, 2));
      at += onward;
    }
#pragma GCC unroll 10
    for (const auto& key : keys) {
#pragma GCC unroll 3
      for (Lanes& each : lanes) each.round(key[0], key[1]);
    }
#pragma GCC unroll 3
    for (const Lanes& each : lanes) each.store(words + 4 * std::exchange(done, done + 4));
  };
  // A round is one long chain, and three at once are the most that the registers hold.
  while (count - done > 8) advance(std::integral_constant<int, 3>{});
  if (count - done > 4) advance(std::integral_constant<int, 2>{});
  if (count - done > 0) advance(std::integral_constant<int, 1>{});
}

#else

void fillBlocks(uint32_t* words, uint64_t seed, uint64_t origin, uint64_t first, uint64_t step, int count) {
  for (int i = 0; i < count; ++i) std::copy_n(philox(seed, origin + (first + i * step) / 4).begin(), 4, words + 4 * i);
}

#endif

static_assert(2 * kChunk <= 4 * kMostBlocks && kMostBlocks <= kChunk && kMostBlocks % kBlockGroup == 0);

// A chunk is written in one burst, so its memory should arrive while its words are being made.
inline void prefetchForWriting(const char* start, int64_t bytes) {
  for (int64_t at = 0; at < bytes; at += 64) __builtin_prefetch(start + at, 1);
}

}  // namespace

Place::Place(const Call& call, int firstScalar, int ndim)
    : seed(call.integer(firstScalar)),
      block(static_cast<uint64_t>(call.integer(firstScalar + 1)) / 4),
      first(call.integer(firstScalar + 2)) {
  for (int d = 0; d < ndim; ++d) strides[d] = call.integer(firstScalar + 3 + d);
}

void philoxBlocks(uint32_t* words, uint64_t seed, uint64_t first, int count) {
  fillBlocks(words, seed, first, 0, 4, count);
}

void drawBox(const Array& out, const Array& in, const Place& place, int width, BlockTransform transform,
             FunctionRef<void(const Draws&)> body) {
  // The global positions lead, so that rows run along the stream however the destination is strided.
  Array positions = out;
  std::copy_n(place.strides, out.ndim, positions.strides);
  Walk(positions).add(out).add(in).run(kGrain / 2, [&](const Row& row) {
    alignas(64) uint32_t buffer[4 * kMostBlocks];
    const int64_t step = row.steps[0];
    for (int64_t done = 0, count; done < row.count; done += count) {
      const int64_t position = place.first + row.offsets[0] + done * step;
      const auto wordOf = [=](int i) { return static_cast<uint64_t>(position + i * step) * width; };
      uint32_t* words = buffer;
      if (step == 1) {
        // A short first chunk lets the later ones start at a block.
        const int skipped = wordOf(0) % 4;
        count = std::min(kChunk - skipped / width, row.count - done);
        const int blocks = (skipped + count * width + 3) / 4;
        if (row.steps[1] == 1) prefetchForWriting(out.at(row.offsets[1] + done), count * itemSize(out.dtype));
        philoxBlocks(buffer, place.seed, place.block + wordOf(0) / 4, blocks);
        if (transform) transform(buffer, blocks);
        words += skipped;
      } else {
        count = std::min<int64_t>(kMostBlocks, row.count - done);
        fillBlocks(buffer, place.seed, place.block, wordOf(0), step * width, count);
        if (transform) transform(buffer, count);
        for (int i = 0; i < count; ++i) {
          for (int k = 0; k < width; ++k) buffer[i * width + k] = buffer[4 * i + wordOf(i) % 4 + k];
        }
      }
      body({words, static_cast<int>(count), position, step, row.offsets[1] + done * row.steps[1], row.steps[1],
            row.offsets[2] + done * row.steps[2], row.steps[2]});
    }
  });
}

}  // namespace sw
