#include "support/draw.h"

#include <algorithm>

#include "support/map.h"
#include "support/philox.h"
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

  // Lanes 1 and 2 trade places, so that `store` need not cross the halves of a register.
  template <class BlockAt>
  Lanes(BlockAt blockAt, int i)
      : c0(_mm256_setr_epi64x(blockAt(i), blockAt(i + 2), blockAt(i + 1), blockAt(i + 3))),
        c1(_mm256_srli_epi64(c0, 32)),
        c2(_mm256_setzero_si256()),
        c3(c2) {}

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

template <class BlockAt>
void fillBlocks(uint32_t* words, uint64_t seed, int count, BlockAt blockAt) {
  __m256i keys[10][2];
  for (uint32_t round = 0; round < 10; ++round) {
    keys[round][0] = _mm256_set1_epi32(static_cast<uint32_t>(seed) + round * 0x9e3779b9);
    keys[round][1] = _mm256_set1_epi32(static_cast<uint32_t>(seed >> 32) + round * 0xbb67ae85);
  }
  for (int i = 0; i < count; i += kBlockGroup) {
    Lanes a(blockAt, i), b(blockAt, i + 4);
#pragma GCC unroll 10
    for (const auto& key : keys) {
      a.round(key[0], key[1]);
      b.round(key[0], key[1]);
    }
    a.store(words + 4 * i);
    b.store(words + 4 * i + 16);
  }
}

#else

template <class BlockAt>
void fillBlocks(uint32_t* words, uint64_t seed, int count, BlockAt blockAt) {
  for (int i = 0; i < count; ++i) std::copy_n(philox(seed, blockAt(i)).begin(), 4, words + 4 * i);
}

#endif

constexpr int kBufferWords = 2 * kChunk;

}  // namespace

Place::Place(const Call& call, int firstScalar, int ndim)
    : seed(call.integer(firstScalar)),
      block(static_cast<uint64_t>(call.integer(firstScalar + 1)) / 4),
      first(call.integer(firstScalar + 2)) {
  for (int d = 0; d < ndim; ++d) strides[d] = call.integer(firstScalar + 3 + d);
}

void philoxBlocks(uint32_t* words, uint64_t seed, uint64_t first, int count) {
  fillBlocks(words, seed, count, [first](int i) { return first + i; });
}

void drawBox(const Array& out, const Array& in, const Place& place, int width, BlockTransform transform,
             FunctionRef<void(const Draws&)> body) {
  // The global positions lead, so that rows run along the stream however the destination is strided.
  Array positions = out;
  std::copy_n(place.strides, out.ndim, positions.strides);
  Walk(positions).add(out).add(in).run(kGrain / 2, [&](const Row& row) {
    alignas(64) uint32_t buffer[kBufferWords];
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
        philoxBlocks(buffer, place.seed, place.block + wordOf(0) / 4, blocks);
        if (transform) transform(buffer, blocks);
        words += skipped;
      } else {
        count = std::min<int64_t>(kBufferWords / 4, row.count - done);
        fillBlocks(buffer, place.seed, count, [&](int i) { return place.block + wordOf(i) / 4; });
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
