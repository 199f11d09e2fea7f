// Losses against class indices. A target that is no class counts as ignored: the ops refuse one before they get here.
#include "cuda/kernels/support/grid.h"
#include "cuda/kernels/support/ref.h"
#include "cuda/kernels/support/walk.h"
#include "shared/functions/class_loss.h"

namespace sw {

struct Classes {
  Line weights;
  int64_t count, first, ignored;
  double smoothing;
  Ref smoothedWeights;

  SW_INLINE bool counts(int64_t target) const { return target != ignored && target >= 0 && target < count; }

  SW_INLINE fn::ClassLoss loss() const {
    return {smoothing, static_cast<double>(count), smoothedWeights.present() ? smoothedWeights.load<double>(0) : 0};
  }
};

// The operands of `rows` are x, picks and targets.
__global__ void classPicks(Rows<3> rows, Ref x, Ref picks, Ref targets, uint64_t first) {
  forEachItem(rows.starts.size, [&](int64_t row) {
    const auto at = rows.starts.at(row);
    const uint64_t own = targets.load<uint64_t>(at[2]) - first;
    picks.store(at[1], own < rows.length ? x.load<double>(at[0] + own * rows.steps[0]) : 0);
  });
}

// Arrays: losses, shares, tops, picks, totals, sums, targets.
__global__ void classLosses(Walk<7> walk, std::array<Ref, 7> arrays, Classes classes) {
  const fn::ClassLoss lossOf = classes.loss();
  forEachItem(walk.size, [&](int64_t row) {
    const auto at = walk.at(row);
    const auto real = [&](int k) { return arrays[k].load<double>(at[k]); };
    const auto target = arrays[6].load<int64_t>(at[6]);
    const bool counts = classes.counts(target);
    const double weight = counts ? classes.weights.load<double>(target) : 0;
    arrays[0].store(at[0], counts ? lossOf(weight, real(2), real(3), real(4), real(5)) : 0);
    arrays[1].store(at[1], weight);
  });
}

// The last operand of `walk` is the index along the classes.
template <class T>
__global__ void classGradient(Walk<4> walk, Ref out, Ref grad, Ref targets, Classes classes, int64_t holdsSoftmax) {
  const fn::ClassLoss loss = classes.loss();
  forEachItem(walk.size, [&](int64_t i) {
    const auto at = walk.at(i);
    const int64_t target = targets.load<int64_t>(at[2]), own = classes.first + at[3];
    T value = 0;
    if (classes.counts(target)) {
      const auto slopes = loss.slopes<T>(grad.load<T>(at[1]), classes.weights.load<double>(target));
      if (holdsSoftmax) value = out.load<T>(at[0]) * slopes.scale;
      if (classes.smoothing != 0) value -= static_cast<T>(slopes.share * classes.weights.load<double>(own));
      if (own == target) value -= slopes.own;
    }
    out.store(at[0], value);
  });
}

}  // namespace sw
