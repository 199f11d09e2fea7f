// What attention does between its products, for one band of queries. A team takes one query.
#include "cuda/kernels/support/ref.h"
#include "cuda/kernels/support/team.h"
#include "cuda/kernels/support/walk.h"
#include "shared/attention.h"

namespace sw {

// Contiguous scores [..., queries, keys], of which query q sees the keys up to q + diagonal.
struct Band {
  int64_t rows, queries, keys, diagonal;

  SW_INLINE int64_t seenBy(int64_t row) const { return std::clamp<int64_t>(row % queries + diagonal + 1, 0, keys); }

  // The sum of the first `count` terms, as `kSoftmaxChain` says.
  template <class Term>
  SW_INLINE double sum(const Team& team, int64_t count, Term term) const {
    const auto chainsOf = [](int64_t terms) { return (terms + kSoftmaxChain - 1) / kSoftmaxChain; };
    return team.addInOrder(0.0, chainsOf(count), chainsOf(keys), [&](int64_t number) {
      decltype(term(0)) chain = 0;
      for (int64_t k = number * kSoftmaxChain; k < std::min(count, (number + 1) * kSoftmaxChain); ++k) chain += term(k);
      return chain;
    });
  }
};

// Turns the scores into exp(score - top), in place and also in `narrow` if that is present. Each query has a top, a
// total of its weights and the inverse of that.
template <class T>
__global__ void weigh(Teams teams, Band band, T* scores, Ref narrow, Rows<1> maskRows, Ref mask, double scale, T* tops,
                      double* totals, T* inverses) {
  forEachItemByTeam(teams, band.rows, [&](int64_t row, const Team& team) {
    T* const own = scores + row * band.keys;
    const int64_t seen = band.seenBy(row);
    const Line terms{mask, maskRows.starts.at(row)[0], maskRows.steps[0]};
    constexpr T kHidden = -std::numeric_limits<T>::infinity();
    const auto scoreAt = [&](int64_t k) {
      if (k >= seen) return kHidden;
      const T score = own[k] * static_cast<T>(scale);
      if (!mask.present()) return score;
      return mask.dtype() != DType::Bool ? score + terms.load<T>(k) : terms.load<T>(k) != 0 ? score : kHidden;
    };
    // A finite floor, so that a query whose keys are all masked gets weights of 0. NaN reaches the total anyway.
    const auto greater = [](T a, T b) { return b > a || a != a ? b : a; };
    const T top = team.fold(band.keys, std::numeric_limits<T>::lowest(), greater, scoreAt);
    team.forEach(band.keys, [&](int64_t k) {
      own[k] = math::decay(scoreAt(k) - top);
      if (narrow.present()) narrow.store(row * band.keys + k, own[k]);
    });
    __syncthreads();
    const double total = band.sum(team, seen, [&](int64_t k) { return own[k]; });
    if (!team.leads()) return;
    tops[row] = top;
    totals[row] = total;
    inverses[row] = overTotal<T>(1, total);
  });
}

// From the weights and their gradient, writes the normalised weights and the gradient of the unscaled scores.
template <class T>
__global__ void findSlopes(Teams teams, Band band, const T* weights, const T* weightSlopes, const double* totals,
                           double scale, Ref normalised, Ref slopes) {
  forEachItemByTeam(teams, band.rows, [&](int64_t row, const Team& team) {
    const int64_t first = row * band.keys, seen = band.seenBy(row);
    const double sum = band.sum(team, seen, [&](int64_t k) { return weights[first + k] * weightSlopes[first + k]; });
    const T mean = overTotal<T>(sum, totals[row]), inverse = overTotal<T>(1, totals[row]);
    team.forEach(band.keys, [&](int64_t k) {
      const T weight = weights[first + k] * inverse,
              slope = scoreSlope<T>(weightSlopes[first + k], mean, weight, scale);
      normalised.store<T>(first + k, k < seen ? weight : 0);
      slopes.store<T>(first + k, k < seen ? slope : 0);
    });
  });
}

template <class T>
__global__ void shareOfKeys(T* shares, const T* stats, int64_t queries, int64_t ranks, int64_t own) {
  forEachItem(queries, [&](int64_t query) { shares[query] = shareOfRank(stats + 2 * query, 2 * queries, ranks, own); });
}

}  // namespace sw
