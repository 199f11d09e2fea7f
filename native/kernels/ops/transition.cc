#include "shared/transition.h"

#include <algorithm>

#include "linalg/sums.h"
#include "support/pool.h"

namespace sw {
namespace {

// Rows that are normalised together, and that share one pass over the weights.
constexpr int64_t kBlockRows = 16 * kTileRows;
// Hidden features at a time. Their part of both weights stays in the second-level cache.
constexpr int64_t kHiddenBlock = 256;

// The mean of term(x) over a row.
template <class T, class Term>
double meanOf(const T* row, int64_t count, Term term) {
  double sums[kNormLanes] = {};
  int64_t i = 0;
  for (; i + kNormLanes <= count; i += kNormLanes) {
#pragma GCC unroll 1
    for (int lane = 0; lane < kNormLanes; ++lane) sums[lane] += term(row[i + lane]);
  }
  for (int lane = 0; i < count; ++i, ++lane) sums[lane] += term(row[i]);
  return joinNormLanes([&](int lane) { return sums[lane]; }) / count;
}

template <class T>
struct Transition {
  Matrix out, act;
  T *lnWeight, *lnBias, *b1, *b2;
  Panels<T> w1, w2;
  double eps;
  Terms terms;
  // Null if the sums are whole, or need no such state.
  T* open;
  double* totals;

  void normalise(T* row) const {
    const int64_t count = act.cols;
    const RowNorm norm([=](auto term) { return meanOf(row, count, term); }, eps);
    const T *const weight = lnWeight, *const bias = lnBias;
    for (int64_t i = 0; i < count; ++i) row[i] = norm(row[i], weight[i], bias[i]);
  }

  // Adds the share of some hidden features to the sums of a few rows. This is all that exists of the hidden layer.
  void addFeatures(const Sums<T>& state, const Matrix& normal, int64_t first, int64_t count) const {
    const Matrix& sums = state.sums;
    alignas(64) T hidden[kTileRows * kHiddenBlock];
    const Matrix layer = Matrix::over(hidden, sums.rows, count, count);
    const Matrix bias = Matrix::over(b1 + first, sums.rows, count, 0);
    multiplyWhole(terms, layer, normal, w1.block(0, first, w1.depth, count), &bias);
    for (int64_t i = 0, size = sums.rows * count; i < size; ++i) hidden[i] = hidden[i] < 0 ? 0 : hidden[i];
    const bool begun = terms.first + first > 0;
    const Matrix start = begun ? sums : Matrix::over(b2, sums.rows, sums.cols, 0);
    state.add(terms.first + first, layer, w2.block(first, 0, count, w2.cols), b2 || begun ? &start : nullptr);
  }

  void computeRows(int64_t begin, int64_t end) const {
    const int64_t width = act.cols, most = std::min(kBlockRows, end - begin);
    const Scratch<T> normalised(most * width), own(out.hasDenseRows<T>() ? 0 : most * width);
    const bool joins = terms.length > terms.group;
    const Scratch<double> groups(joins && !totals ? most * width : 0);
    for (int64_t row = begin; row < end; row += kBlockRows) {
      const int64_t rows = std::min(kBlockRows, end - row);
      const Matrix normal = Matrix::over(normalised.data(), rows, width, width), target = out.rowRange(row, rows);
      const Matrix sums = out.hasDenseRows<T>() ? target : Matrix::over(own.data(), rows, width, width);
      const Sums<T> state{terms, sums, open ? open + row * width : nullptr,
                          totals  ? totals + row * width
                          : joins ? groups.data()
                                  : nullptr};
      copyMatrix(normal, act.rowRange(row, rows));
      for (int64_t r = 0; r < rows; ++r) normalise(normalised.data() + r * width);
      // A rank without hidden features still makes one pass, which writes the bias.
      for (int64_t first = 0; first == 0 || first < w1.cols; first += kHiddenBlock) {
        for (int64_t r = 0; r < rows; r += kTileRows) {
          const int64_t count = std::min(kTileRows, rows - r);
          addFeatures(state.rowRange(r, count), normal.rowRange(r, count), first,
                      std::min(kHiddenBlock, w1.cols - first));
        }
      }
      if (sums.data != target.data) copyMatrix(target, sums);
    }
  }
};

template <class T>
T* vectorIn(const Array& array, int64_t length) {
  require(array.dtype == kDTypeOf<T> && array.size == length && array.contiguous(), "a vector does not fit");
  return array.as<T>();
}

}  // namespace

// Arrays: out [rows, cO]; the open chains and the totals, as for `gemmPart`; act [rows, cO], lnWeight [cO], lnBias
// [cO], the panels of the transpose of w1, b1 [cI], the panels of the transpose of w2, and optionally b2 [cO]. Scalars:
// eps, and those of `Terms::part` for the hidden features. After the first, the sums go on from `out`.
SW_KERNEL(transition) {
  const Array &out = call.array(0), &act = call.array(3);
  require(out.ndim == 2 && act.ndim == 2 && out.shape[0] == act.shape[0] && out.shape[1] == act.shape[1],
          "act does not fit the output");
  const int64_t rows = out.shape[0], cO = out.shape[1], cI = call.array(7).size;
  const Terms terms = Terms::part(call, 1, cI);
  withRealType(out.dtype, [&](auto zero) {
    using T = decltype(zero);
    const Transition<T> transition{Batch(out).first,
                                   Batch(act).first,
                                   vectorIn<T>(call.array(4), cO),
                                   vectorIn<T>(call.array(5), cO),
                                   vectorIn<T>(call.array(7), cI),
                                   call.arrayCount() > 9 ? vectorIn<T>(call.array(9), cO) : nullptr,
                                   panelsIn<T>(call.array(6), cO, cI),
                                   panelsIn<T>(call.array(8), cI, cO),
                                   call.real(0),
                                   terms,
                                   terms.needOpen(cI) ? vectorIn<T>(call.array(1), out.size) : nullptr,
                                   terms.needTotals(cI) ? vectorIn<double>(call.array(2), out.size) : nullptr};
    if (out.size == 0) return;
    require(cI == terms.length || transition.out.template hasDenseRows<T>(), "only dense, wide sums can continue");
    parallelFor(ceilDiv(rows, kTileRows), kWorkPerThread / (2 * kTileRows * cO * (cI + 1)),
                [&](int64_t begin, int64_t end) {
                  transition.computeRows(begin * kTileRows, std::min(end * kTileRows, rows));
                });
  });
}

}  // namespace sw
