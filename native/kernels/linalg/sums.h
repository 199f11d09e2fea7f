// A matrix of sums that are under way, in the order of shared/chains.h.
#pragma once

#include "linalg/panels.h"
#include "shared/chains.h"

namespace sw {

// The terms of a contraction from `first` on.
struct Terms : Contraction {
  int64_t first;

  // Integers wrap alike in any order, and must not pass through float64.
  static Terms whole(Chains chains, int64_t length, DType dtype) {
    return {{{chains.chain, isFloat(dtype) ? chains.group : int64_t{1} << 62}, length}, 0};
  }

  // From three scalars: whether the product is thin, the first term, and the length of the whole contraction.
  static Terms part(const Call& call, int scalar, int64_t count) {
    const Terms terms{{chainsFor(call.integer(scalar) != 0), call.integer(scalar + 2)}, call.integer(scalar + 1)};
    require(terms.first >= 0 && terms.length >= terms.first && count <= terms.length - terms.first,
            "the terms lie outside the sum");
    return terms;
  }

  bool needOpen(int64_t count) const { return count > 0 && (isOpenAt(first) || isOpenAt(first + count)); }
  bool needTotals(int64_t count) const { return count > 0 && (hasTotalAt(first) || hasTotalAt(first + count)); }
};

// All have dense rows. `open` and `totals` need memory only where the contraction uses them.
template <class T>
struct Sums {
  Contraction of;
  Matrix sums;
  T* open;
  double* totals;

  Sums rowRange(int64_t row, int64_t height) const {
    const int64_t skipped = row * sums.cols;
    return {of, sums.rowRange(row, height), open ? open + skipped : nullptr, totals ? totals + skipped : nullptr};
  }

  // Adds left * right, which are the terms from `k` on. Until then the sums were `start`, or zero if that is null.
  void add(int64_t k, const Matrix& left, const Panels<T>& right, const Matrix* start,
           Fetcher* fetcher = nullptr) const;

  // To be called when the terms before `k` are in `sums`.
  void joinIfDue(int64_t k) const;
};

// out = start + left * right, over a whole contraction.
template <class T>
void multiplyWhole(Chains chains, const Matrix& out, const Matrix& left, const Panels<T>& right, const Matrix* start,
                   Fetcher* fetcher = nullptr) {
  if (right.depth > 0 && right.depth <= chains.group) return multiply(out, left, right, start, chains.chain, fetcher);
  const Scratch<double> totals(right.depth > 0 ? out.rows * out.cols : 0);
  Sums<T>{{chains, right.depth}, out, nullptr, totals.data()}.add(0, left, right, start, fetcher);
}

}  // namespace sw
