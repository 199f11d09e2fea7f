// Strided copies, casts and fills. In each walk the destination comes first.
#include "cuda/kernels/support/grid.h"
#include "cuda/kernels/support/ref.h"
#include "cuda/kernels/support/walk.h"

namespace sw {

// The source's strides may be negative, from the offset `first`.
template <class Word>
__global__ void move(Ref out, Ref source, int64_t first, Walk<2> walk) {
  forEachItem(walk.size, [&](int64_t i) {
    const auto at = walk.at(i);
    out.set(at[0], source.word<Word>(first + at[1]));
  });
}

// `T` holds every value of the source.
template <class T>
__global__ void cast(Ref out, Ref source, Walk<2> walk) {
  forEachItem(walk.size, [&](int64_t i) {
    const auto at = walk.at(i);
    out.store(at[0], source.load<T>(at[1]));
  });
}

__global__ void moveWide(uint4* out, const uint4* source, Walk<2> walk) {
  forEachItem(walk.size, [&](int64_t i) {
    const auto at = walk.at(i);
    out[at[0]] = source[at[1]];
  });
}

__global__ void fillWide(uint4* out, Ref value, Walk<1> walk) {
  const uint64_t pattern = value.withStored([&](auto zero) {
    using Word = std::make_unsigned_t<decltype(zero)>;
    return ~uint64_t{0} / static_cast<Word>(-1) * value.word<Word>(0);
  });
  const auto low = static_cast<uint32_t>(pattern), high = static_cast<uint32_t>(pattern >> 32);
  forEachItem(walk.size, [&](int64_t i) { out[walk.at(i)[0]] = uint4{low, high, low, high}; });
}

constexpr int kSide = 32;

// In each plane the destination has dense rows and the source dense columns. A tile turns in shared memory, so that
// both are touched in runs.
template <class Word>
__global__ void transpose(Word* out, const Word* source, Walk<2> planes, int64_t rows, int64_t columns, int64_t rowStep,
                          int64_t columnStep) {
  // The extra column spreads each column over the banks.
  __shared__ Word tile[kSide][kSide + 1];
  const int64_t down = (rows + kSide - 1) / kSide, across = (columns + kSide - 1) / kSide;
  const int lane = threadIdx.x % kSide, firstLine = threadIdx.x / kSide;
  forEachItemByBlock(planes.size * down * across, [&](int64_t item) {
    const auto plane = planes.at(item / (down * across));
    const int64_t row = item / across % down * kSide, column = item % across * kSide;
    for (int line = firstLine; line < kSide; line += kThreads / kSide) {
      if (row + lane < rows && column + line < columns) {
        tile[line][lane] = source[plane[1] + (column + line) * columnStep + row + lane];
      }
    }
    __syncthreads();
    for (int line = firstLine; line < kSide; line += kThreads / kSide) {
      if (row + line < rows && column + lane < columns) {
        out[plane[0] + (row + line) * rowStep + column + lane] = tile[lane][line];
      }
    }
    __syncthreads();
  });
}

template <class Word>
__global__ void keepTriangle(Ref out, Ref source, Walk<3> walk, int64_t diagonal, int64_t upper) {
  forEachItem(walk.size, [&](int64_t i) {
    const auto at = walk.at(i);
    const bool kept = upper ? at[2] >= diagonal : at[2] <= diagonal;
    out.set(at[0], kept ? source.word<Word>(at[1]) : Word{0});
  });
}

}  // namespace sw
