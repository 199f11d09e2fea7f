// Strided copy, cast and fill: one kernel, since the source broadcasts and converts.
#include <algorithm>

#include "support/walk.h"

#ifdef __AVX2__
#include <immintrin.h>
#endif

namespace sw {
namespace {

constexpr int64_t kTile = 32;

// to[i * toStep + j] = from[j * fromStep + i] for i < rows and j < columns.
template <class Word>
void transposeTile(Word* to, int64_t toStep, const Word* from, int64_t fromStep, int64_t rows, int64_t columns) {
#ifdef __AVX2__
  if constexpr (sizeof(Word) == 4) {
    if (rows % 4 == 0 && columns % 8 == 0) {
      for (int64_t i = 0; i < rows; i += 4) {
        for (int64_t j = 0; j < columns; j += 8) {
          const auto* source = reinterpret_cast<const float*>(from + j * fromStep + i);
          const auto load = [&](int k) {
            return _mm256_loadu2_m128(source + (k + 4) * fromStep, source + k * fromStep);
          };
          const __m256 a = load(0), b = load(1), c = load(2), d = load(3);
          const __m256 ab0 = _mm256_unpacklo_ps(a, b), ab1 = _mm256_unpackhi_ps(a, b);
          const __m256 cd0 = _mm256_unpacklo_ps(c, d), cd1 = _mm256_unpackhi_ps(c, d);
          auto* target = reinterpret_cast<float*>(to + i * toStep + j);
          _mm256_storeu_ps(target, _mm256_shuffle_ps(ab0, cd0, 0x44));
          _mm256_storeu_ps(target + toStep, _mm256_shuffle_ps(ab0, cd0, 0xee));
          _mm256_storeu_ps(target + 2 * toStep, _mm256_shuffle_ps(ab1, cd1, 0x44));
          _mm256_storeu_ps(target + 3 * toStep, _mm256_shuffle_ps(ab1, cd1, 0xee));
        }
      }
      return;
    }
  }
#endif
  for (int64_t i = 0; i < rows; ++i) {
    for (int64_t j = 0; j < columns; ++j) to[i * toStep + j] = from[j * fromStep + i];
  }
}

// The long dim along which the array is dense, or -1.
int denseDim(const Array& array) {
  for (int d = array.ndim - 1; d >= 0; --d) {
    if (array.strides[d] == 1 && array.shape[d] >= 8) return d;
  }
  return -1;
}

// When the arrays are dense along different dims, rows would use one element of each cache line that they read.
void copyTransposed(const Array& out, int outDim, const Array& in, int inDim) {
  const int64_t rows = out.shape[inDim], columns = out.shape[outDim];
  // The walk visits bands of kTile rows. Its third operand counts them.
  Array outBands = out, inBands = in;
  outBands.shape[inDim] = inBands.shape[inDim] = (rows + kTile - 1) / kTile;
  outBands.strides[inDim] *= kTile;
  inBands.strides[inDim] *= kTile;
  int64_t firstRow[kMaxDims] = {};
  firstRow[inDim] = kTile;
  Walk walk(outBands, outDim);
  walk.add(inBands).addStrides(firstRow);
  withWordType(out.dtype, [&](auto word) {
    using Word = decltype(word);
    walk.run(kGrain / (kTile * columns), [&](const Row& bands) {
      for (int64_t b = 0; b < bands.count; ++b) {
        Word* to = out.as<Word>() + bands.offsets[0] + b * bands.steps[0];
        const Word* from = in.as<Word>() + bands.offsets[1] + b * bands.steps[1];
        const int64_t height = std::min(kTile, rows - bands.offsets[2] - b * bands.steps[2]);
        for (int64_t j = 0; j < columns; j += kTile) {
          transposeTile(to + j, out.strides[inDim], from + j * in.strides[outDim], in.strides[outDim], height,
                        std::min(kTile, columns - j));
        }
      }
    });
  });
}

}  // namespace

// Arrays: out, in.
SW_KERNEL(copy) {
  const Array &out = call.array(0), &in = call.array(1);
  // A small fill costs less than setting up a walk.
  if (in.ndim == 0 && out.size <= kGrain && out.contiguous()) {
    return convertRow(out.data, out.dtype, 1, in.data, in.dtype, 0, out.size);
  }
  if (out.size >= kTile * kTile && out.dtype == in.dtype &&
      std::equal(out.shape, out.shape + out.ndim, in.shape, in.shape + in.ndim)) {
    const int outDim = denseDim(out), inDim = denseDim(in);
    if (outDim >= 0 && inDim >= 0 && outDim != inDim) return copyTransposed(out, outDim, in, inDim);
  }
  Walk(out).add(in).run(2 * kGrain, [&](const Row& row) {
    convertRow(out.at(row.offsets[0]), out.dtype, row.steps[0], in.at(row.offsets[1]), in.dtype, row.steps[1],
               row.count);
  });
}

}  // namespace sw
