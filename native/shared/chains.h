// The order in which every product adds its terms, on any device.
//
// The summed dim is cut at multiples of `chain` and of `group`. A chain is fused multiply-adds in index order, from +0.
// A group adds its chains in order, in the same type, from +0 or, for the first, from the bias. If there are several
// groups, they are added in order in float64, and that total is rounded to the type of the chains.
//
// So the bits depend on the global index and on which order is taken, and on no tiling. Terms that are zero may be
// left out of a sum without a bias.
#pragma once

#include "shared/standard.h"

namespace sw {

// Both are powers of two.
struct Chains {
  int64_t chain, group;
};

// A large product takes long chains, which cost a register tile next to nothing. A thin one, with few rows or columns,
// is bound by memory, so it can afford short ones, which round less.
constexpr Chains chainsFor(bool thin) { return thin ? Chains{16, 256} : Chains{128, 8192}; }

template <class T>
SW_INLINE T multiplyAdd(T a, T b, T sum) {
  if constexpr (std::is_integral_v<T>) {
    return a * b + sum;
  } else {
    return std::fma(a, b, sum);
  }
}

// A sum of `length` terms, of which one call may add only some. Between two terms its state is the sum of the finished
// chains of the current group, and at most two more numbers.
struct Contraction : Chains {
  int64_t length;

  // Whether a chain is begun but not finished before term `k`.
  constexpr bool isOpenAt(int64_t k) const { return (k & (chain - 1)) != 0 && k < length; }
  // Whether finished groups wait for more before term `k`.
  constexpr bool hasTotalAt(int64_t k) const { return k >= group && k < length; }
  // Whether a group ends before term `k` > 0, and joins the total.
  constexpr bool joinsAt(int64_t k) const { return length > group && ((k & (group - 1)) == 0 || k == length); }

  // Joins the group that ends before term `k`. After the last, `sum` is the result.
  template <class T, class Total>
  SW_INLINE void join(int64_t k, T& sum, Total& total) const {
    total = k > group ? total + sum : sum;
    sum = k == length ? static_cast<T>(total) : T{0};
  }
};

}  // namespace sw
