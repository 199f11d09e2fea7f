#include <algorithm>
#include <cstring>
#include <optional>

#include "linalg/panels.h"
#include "support/pool.h"
#include "support/vector.h"

namespace sw {
namespace {

// The most rows of one task, which bounds the memory for its sums.
constexpr int64_t kMostRows = 1536;
// Rows of the left factor that are fetched or copied at a time: whole tiles, and whole cache lines if it is transposed.
constexpr int64_t kBandRows = 48;
// The lines in half of the second-level cache, which is 1 MiB or more in most processors with AVX-512.
constexpr int64_t kBlockLines = kVectorBytes == 64 ? 8192 : 4096;

// out = start + left * right.
struct Product {
  Matrix out, left, right;
  std::optional<Matrix> start;

  Product transposed() const {
    return {out.transposed(), right.transposed(), left.transposed(),
            start ? std::optional(start->transposed()) : std::nullopt};
  }

  Product block(int64_t row, int64_t col, int64_t rows, int64_t cols) const {
    return {out.block(row, col, rows, cols), left.rowRange(row, rows), right.block(0, col, right.rows, cols),
            start ? std::optional(start->block(row, col, rows, cols)) : std::nullopt};
  }
};

// How much of the right factor is packed at a time.
struct Blocking {
  int64_t depth, cols;
};

template <class T>
Blocking blockingFor(const Product& product) {
  // A block that many tiles read fills half of the second-level cache. A left factor is copied once per block of
  // columns if it cannot be read in place, so then the blocks are wide.
  if (product.out.rows > kTileRows) {
    const int64_t depth =
        std::clamp<int64_t>(product.left.cols, 128, product.left.hasDenseRows<T>() ? kBlockLines / 16 : 128);
    return {depth, kBlockLines / depth * kPanelWidth<T>};
  }
  // One that is read once stays in the first, and is long in the direction in which its source lies.
  if (product.right.colStep == 1) return {8, 64 * kPanelWidth<T>};
  return {kTilePanels > 1 ? 128 : 256, kTilePanels * kPanelWidth<T>};
}

// A product with one element, for which a panel would be nearly all padding.
template <class T>
void computeElement(const Product& product) {
  constexpr int64_t kRun = 256;
  T sum = 0, left[kRun], right[kRun];
  if (product.start) copyMatrix(Matrix::over(&sum, 1, 1, 1), *product.start);
  T running = sum;
  for (int64_t k = 0; k < product.left.cols; k += kRun) {
    const int64_t count = std::min(kRun, product.left.cols - k);
    copyMatrix(Matrix::over(left, 1, count, count), product.left.block(0, k, 1, count));
    copyMatrix(Matrix::over(right, count, 1, 1), product.right.block(k, 0, count, 1));
    for (int64_t i = 0; i < count; ++i) running = multiplyAdd(left[i], right[i], running);
  }
  sum = running;
  copyMatrix(product.out, Matrix::over(&sum, 1, 1, 1));
}

// The parts of the factors that one pass over the result multiplies.
struct Slab {
  Matrix left, right;
};

// Multiplies a band of rows at a time. Meanwhile it fetches the next band, and a share of the next slab's right factor.
// With a `stage`, each band is first copied there.
template <class T>
void multiplyInBands(const Matrix& out, const Matrix& left, const Panels<T>& right, const Matrix* start, T* stage,
                     const Slab& next) {
  const auto bandAt = [](const Matrix& matrix, int64_t row) {
    return matrix.rowRange(row, std::min(kBandRows, matrix.rows - row));
  };
  for (int64_t row = 0; row < out.rows; row += kBandRows) {
    const Matrix source = bandAt(left, row), from = start ? bandAt(*start, row) : Matrix{};
    const Matrix band = stage ? Matrix::over(stage, source.rows, left.cols, left.cols) : source;
    if (stage) copyMatrix(band, source);
    const int64_t end = row + source.rows, first = next.right.rows * row / out.rows,
                  last = next.right.rows * end / out.rows;
    Fetcher fetcher(
        {end < out.rows ? bandAt(left, end) : bandAt(next.left, 0), next.right.rowRange(first, last - first)},
        tileCount<T>(source.rows, out.cols));
    multiply(bandAt(out, row), band, right, start ? &from : nullptr, out.rows > kBandRows ? &fetcher : nullptr);
  }
}

template <class T>
void computeBlock(const Product& product, int64_t blockDepth) {
  const auto& [out, left, right, start] = product;
  const int64_t depth = left.cols, mostDepth = std::min(depth, blockDepth);
  const bool sumsInPlace = out.hasDenseRows<T>(), leftInPlace = left.hasDenseRows<T>();
  // Packing does not repay a single reading.
  const bool rightInPlace = out.rows <= kTileRows && right.hasDenseRows<T>() && out.cols % kPanelWidth<T> == 0;
  const Scratch<T> panels(rightInPlace ? 0 : packedSize<T>(mostDepth, out.cols)),
      own(sumsInPlace ? 0 : out.rows * out.cols);
  const Scratch<T> stage(leftInPlace ? 0 : std::min(out.rows, kBandRows) * mostDepth);
  const Matrix sums = sumsInPlace ? out : Matrix::over(own.data(), out.rows, out.cols, out.cols);

  const Matrix* sofar = start ? &*start : nullptr;
  if (start && !start->hasDenseRows<T>()) {
    copyMatrix(sums, *start);
    sofar = &sums;
  }
  const auto slabAt = [&product, depth, blockDepth](int64_t k) {
    const int64_t count = std::min(blockDepth, depth - k);
    return Slab{product.left.block(0, k, product.out.rows, count), product.right.rowRange(k, count)};
  };
  // Without depth there is still one pass, which writes the start.
  for (int64_t k = 0; k == 0 || k < depth; k += blockDepth, sofar = &sums) {
    const Slab slab = slabAt(k);
    const Panels<T> packed = rightInPlace ? unpacked<T>(slab.right) : pack(panels.data(), slab.right);
    multiplyInBands(sums, slab.left, packed, sofar, leftInPlace ? nullptr : stage.data(),
                    slabAt(std::min(k + blockDepth, depth)));
  }
  if (!sumsInPlace) copyMatrix(out, sums);
}

struct Products {
  Batch out, left, right;
  std::optional<Batch> start;

  // Makes more rows of the last leading dims, while they share the right factor and are evenly spaced.
  void mergeIntoRows() {
    Batch* const stacked[] = {&out, &left, start ? &*start : nullptr};
    for (int d = out.ndim - 1; d >= 0 && right.strides[d] == 0; --d) {
      const auto evenlySpaced = [d](const Batch* batch) {
        return !batch || batch->shape[d] == 1 || batch->first.rows == 1 ||
               batch->strides[d] == batch->first.rows * batch->first.rowStep;
      };
      if (!std::all_of(stacked, stacked + 3, evenlySpaced)) return;
      for (Batch* batch : stacked) {
        if (!batch) continue;
        if (batch->first.rows == 1) batch->first.rowStep = batch->strides[d];
        batch->first.rows *= batch->shape[d];
        batch->ndim = d;
      }
      right.ndim = d;
    }
  }

  Product operator[](int64_t position) const {
    const Product product{out[position], left[position], right[position],
                          start ? std::optional((*start)[position]) : std::nullopt};
    // A column would use one lane of each vector.
    return out.first.cols == 1 ? product.transposed() : product;
  }
};

// Tasks are blocks of the results, and share nothing: each packs the part of the right factor that it needs.
template <class T>
void computeAll(const Products& products) {
  const Product first = products[0];
  const int64_t count = products.out.count(), rows = first.out.rows, cols = first.out.cols;
  const double work = static_cast<double>(count * std::max(rows, kTileRows) * cols) * (first.left.cols + 1);
  const auto threads = static_cast<int64_t>(std::clamp<double>(work / kWorkPerThread, 1, threadCount()));

  const Blocking blocking = blockingFor<T>(first);
  int64_t down = ceilDiv(rows, kMostRows), across = ceilDiv(cols, blocking.cols), height, width;
  for (;; height > width ? ++down : ++across) {
    height = roundUp(ceilDiv(rows, down), kTileRows);
    width = roundUp(ceilDiv(cols, across), kPanelWidth<T>);
    const int64_t tasks = count * ceilDiv(rows, height) * ceilDiv(cols, width);
    if (tasks % threads == 0 || tasks >= 4 * threads || std::max(height, width) <= 2 * kPanelWidth<T>) break;
  }
  down = ceilDiv(rows, height);
  across = ceilDiv(cols, width);

  const int64_t tasks = count * down * across;
  parallelFor(tasks, threads == 1 ? tasks : 1, [&](int64_t begin, int64_t end) {
    for (int64_t task = begin; task < end; ++task) {
      const Product product = products[task / (down * across)];
      const int64_t row = task / across % down * height, col = task % across * width;
      if (rows == 1 && cols == 1) {
        computeElement<T>(product);
      } else {
        computeBlock<T>(product.block(row, col, std::min(height, rows - row), std::min(width, cols - col)),
                        blocking.depth);
      }
    }
  });
}

}  // namespace

// Arrays: out [..., m, n], left [..., m, k], right [..., k, n], and optionally a start of the shape of `out`, which may
// be `out` itself. Leading dims broadcast. A factor with one dim is a vector, and `out` then lacks m or n.
//
// Each element of `out` is one chain of fused multiply-adds in the order of k, which continues from the start or else
// from zero. It runs in float32 for 16-bit floats and in int64 for integers, and is converted once at the end.
SW_KERNEL(gemm) {
  const Array &out = call.array(0), &left = call.array(1), &right = call.array(2);
  const auto dims = static_cast<Batch::Dims>((left.ndim > 1 ? Batch::kRows : 0) | (right.ndim > 1 ? Batch::kCols : 0));
  Products products{Batch(out, dims), Batch(left, left.ndim > 1 ? Batch::kBoth : Batch::kCols),
                    Batch(right, right.ndim > 1 ? Batch::kBoth : Batch::kRows), std::nullopt};
  const int64_t rows = products.out.first.rows, cols = products.out.first.cols;
  require(products.left.first.rows == rows && products.right.first.cols == cols &&
              products.left.first.cols == products.right.first.rows,
          "the factors do not fit the output");
  products.left.broadcastTo(products.out);
  products.right.broadcastTo(products.out);
  if (call.arrayCount() > 3) products.start.emplace(call.array(3), dims).broadcastTo(products.out).stretch(rows, cols);
  if (out.size == 0) return;

  products.mergeIntoRows();
  if (!isFloat(out.dtype)) return computeAll<int64_t>(products);
  withRealType(out.dtype, [&](auto zero) { computeAll<decltype(zero)>(products); });
}

// Arrays: panels [ceil(n / width), k, width] in float32 or float64, where a row of a panel is 64 bytes; matrix [k, n].
SW_KERNEL(pack) {
  const Array &out = call.array(0), &source = call.array(1);
  require(source.ndim == 2, "only a matrix can be packed");
  const Matrix matrix = Batch(source).first;
  withRealType(out.dtype, [&](auto zero) {
    using T = decltype(zero);
    const int64_t step = panelsIn<T>(out, matrix.rows, matrix.cols).step;
    if (out.size == 0) return;
    parallelFor(out.shape[0], ceilDiv(kGrain, step), [&](int64_t begin, int64_t end) {
      const int64_t col = begin * kPanelWidth<T>, cols = std::min(end * kPanelWidth<T>, matrix.cols) - col;
      pack(out.as<T>() + begin * step, matrix.block(0, col, matrix.rows, cols));
    });
  });
}

}  // namespace sw
