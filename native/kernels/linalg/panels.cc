#include "linalg/panels.h"

#include <algorithm>
#include <cstring>

#ifdef __AVX2__
#include <immintrin.h>
#endif

namespace sw {
namespace {

// A few rows of the result, one panel wide. Steps are in elements.
template <class T>
struct Tile {
  T* out;
  int64_t outStep;
  const T* start;
  int64_t startStep;
  const T* left;
  int64_t leftRowStep, leftColStep;
  const T* panel;
  int64_t panelRowStep, depth;
};

template <class T>
void plainTile(const Tile<T>& tile, int64_t rows) {
  constexpr int64_t kWidth = kPanelWidth<T>;
  for (int64_t r = 0; r < rows; ++r) {
    T sums[kWidth];
    std::memcpy(sums, tile.start + r * tile.startStep, sizeof sums);
    for (int64_t k = 0; k < tile.depth; ++k) {
      const T factor = tile.left[r * tile.leftRowStep + k * tile.leftColStep];
      for (int64_t c = 0; c < kWidth; ++c)
        sums[c] = multiplyAdd(factor, tile.panel[k * tile.panelRowStep + c], sums[c]);
    }
    std::memcpy(tile.out + r * tile.outStep, sums, sizeof sums);
  }
}

#ifdef __AVX2__
inline __m256 load(const float* from) { return _mm256_loadu_ps(from); }
inline __m256d load(const double* from) { return _mm256_loadu_pd(from); }
inline __m256 spread(const float* from) { return _mm256_set1_ps(*from); }
inline __m256d spread(const double* from) { return _mm256_set1_pd(*from); }
inline __m256 fuse(__m256 a, __m256 b, __m256 sum) { return _mm256_fmadd_ps(a, b, sum); }
inline __m256d fuse(__m256d a, __m256d b, __m256d sum) { return _mm256_fmadd_pd(a, b, sum); }
inline void store(float* to, __m256 value) { _mm256_storeu_ps(to, value); }
inline void store(double* to, __m256d value) { _mm256_storeu_pd(to, value); }

template <int kRows, class T>
__attribute__((always_inline)) inline void vectorTile(const Tile<T>& tile) {
  constexpr int64_t kWidth = kPanelWidth<T>, kHalf = kWidth / 2;
  decltype(load(tile.panel)) low[kRows], high[kRows];
#pragma GCC unroll 6
  for (int r = 0; r < kRows; ++r) {
    low[r] = load(tile.start + r * tile.startStep);
    high[r] = load(tile.start + r * tile.startStep + kHalf);
  }
  const int64_t rowStep = tile.leftRowStep, colStep = tile.leftColStep;
  const T *left = tile.left, *panel = tile.panel;
#pragma GCC unroll 4
  for (int64_t k = tile.depth; k > 0; --k, panel += tile.panelRowStep, left += colStep) {
    const auto panelLow = load(panel), panelHigh = load(panel + kHalf);
#pragma GCC unroll 6
    for (int r = 0; r < kRows; ++r) {
      const auto factor = spread(left + r * rowStep);
      low[r] = fuse(factor, panelLow, low[r]);
      high[r] = fuse(factor, panelHigh, high[r]);
    }
    // No register is left for loads that a compiler would move up from the next turn.
    asm volatile("");
  }
  T* const out = tile.out;
  const int64_t outStep = tile.outStep;
#pragma GCC unroll 6
  for (int r = 0; r < kRows; ++r) {
    store(out + r * outStep, low[r]);
    store(out + r * outStep + kHalf, high[r]);
  }
}
#endif

// Computes `count` whole tiles side by side, whose panels lie `step` apart.
template <int kRows, class T>
__attribute__((noinline)) void tileRun(const Tile<T>& first, int64_t count, int64_t step, bool starts,
                                       Fetcher* fetcher) {
  constexpr int64_t kWidth = kPanelWidth<T>;
  for (Tile<T> tile = first; count > 0;
       --count, tile.panel += step, tile.out += kWidth, tile.start += starts ? kWidth : 0) {
    if (fetcher) fetcher->step();
    if (fetcher && tile.outStep > 2 * kWidth) {
      const T* const following = count > 1 ? tile.out + kWidth : first.out + kRows * tile.outStep;
#pragma GCC unroll 6
      for (int r = 0; r < kRows; ++r) __builtin_prefetch(following + r * tile.outStep, 1);
    }
#ifdef __AVX2__
    if constexpr (std::is_floating_point_v<T>) {
      vectorTile<kRows>(tile);
      continue;
    }
#endif
    plainTile(tile, kRows);
  }
}

template <class T>
constexpr void (*kRunByRows[kTileRows])(const Tile<T>&, int64_t, int64_t, bool, Fetcher*) = {
    tileRun<1, T>, tileRun<2, T>, tileRun<3, T>, tileRun<4, T>, tileRun<5, T>, tileRun<6, T>};

// A tile at the right edge is computed whole, apart from the result.
template <class T>
void edgeTile(Tile<T> tile, int64_t rows, int64_t cols) {
  constexpr int64_t kWidth = kPanelWidth<T>;
  alignas(64) T sums[kTileRows * kWidth] = {};
  T* const out = tile.out;
  const int64_t outStep = tile.outStep;
  for (int64_t r = 0; r < rows; ++r) std::copy_n(tile.start + r * tile.startStep, cols, sums + r * kWidth);
  tile.start = tile.out = sums;
  tile.startStep = tile.outStep = kWidth;
  kRunByRows<T>[rows - 1](tile, 1, 0, true, nullptr);
  for (int64_t r = 0; r < rows; ++r) std::copy_n(sums + r * kWidth, cols, out + r * outStep);
}

}  // namespace

template <class T>
Panels<T> pack(T* to, const Matrix& from) {
  constexpr int64_t kWidth = kPanelWidth<T>;
  // Rows are read a few at a time across all panels, which keeps the reads in order.
  constexpr int64_t kBand = 8, kStageCols = 256;
  const int64_t step = from.rows * kWidth, inBands = from.colStep == 1 ? from.cols / kWidth * kWidth : 0;
  alignas(64) T stage[kBand * kStageCols];
  for (int64_t row = 0; row < from.rows && inBands > 0; row += kBand) {
    for (int64_t col = 0; col < inBands; col += kStageCols) {
      Matrix band = from.block(row, col, std::min(kBand, from.rows - row), std::min(kStageCols, inBands - col));
      if (band.dtype != kDTypeOf<T>) {
        const Matrix converted = Matrix::over(stage, band.rows, band.cols, kStageCols);
        copyMatrix(converted, band);
        band = converted;
      }
      for (int64_t c = 0; c < band.cols; c += kWidth) {
        T* const target = to + (col + c) / kWidth * step + row * kWidth;
        for (int64_t r = 0; r < band.rows; ++r) {
          std::memcpy(target + r * kWidth, band.as<T>() + r * band.rowStep + c, kWidth * sizeof(T));
        }
      }
    }
  }
  for (int64_t col = inBands; col < from.cols; col += kWidth) {
    T* const panel = to + col / kWidth * step;
    const int64_t cols = std::min(kWidth, from.cols - col);
    if (cols < kWidth) std::fill_n(panel, step, T{0});
    copyMatrix(Matrix::over(panel, from.rows, cols, kWidth), from.block(0, col, from.rows, cols));
  }
  return {to, from.rows, from.cols, step};
}

template <class T>
void multiply(const Matrix& out, const Matrix& left, const Panels<T>& right, const Matrix* start, Fetcher* fetcher) {
  constexpr int64_t kWidth = kPanelWidth<T>;
  alignas(64) static constexpr T kZeros[kWidth] = {};
  Tile<T> tile{nullptr, out.rowStep,   kZeros,     start ? start->rowStep : 0, nullptr, left.rowStep, left.colStep,
               nullptr, right.rowStep, right.depth};
  for (int64_t row = 0, rows; row < out.rows; row += rows) {
    // Fewer than four rows cannot hide the latency of a multiply-add, so the last two tiles share what is left.
    const int64_t rest = out.rows - row;
    rows = rest <= kTileRows ? rest : rest < kTileRows + 4 ? (rest + 1) / 2 : kTileRows;
    tile.left = left.as<T>() + row * left.rowStep;
    const auto moveTo = [&](int64_t panel) {
      tile.panel = right.data + panel * right.step;
      tile.out = out.as<T>() + row * out.rowStep + panel * kWidth;
      if (start) tile.start = start->as<T>() + row * start->rowStep + panel * kWidth;
    };
    moveTo(0);
    kRunByRows<T>[rows - 1](tile, out.cols / kWidth, right.step, start != nullptr, fetcher);
    if (out.cols % kWidth == 0) continue;
    moveTo(out.cols / kWidth);
    edgeTile(tile, rows, out.cols % kWidth);
  }
}

template Panels<float> pack(float*, const Matrix&);
template Panels<double> pack(double*, const Matrix&);
template Panels<int64_t> pack(int64_t*, const Matrix&);
template void multiply(const Matrix&, const Matrix&, const Panels<float>&, const Matrix*, Fetcher*);
template void multiply(const Matrix&, const Matrix&, const Panels<double>&, const Matrix*, Fetcher*);
template void multiply(const Matrix&, const Matrix&, const Panels<int64_t>&, const Matrix*, Fetcher*);

}  // namespace sw
