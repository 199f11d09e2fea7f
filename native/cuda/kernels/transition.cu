// The layer norm of `transition`. The operands of `rows` are out and act.
#include "cuda/kernels/support/ref.h"
#include "cuda/kernels/support/team.h"
#include "cuda/kernels/support/walk.h"
#include "shared/transition.h"

namespace sw {

template <class T>
__global__ void normalizeAct(Teams teams, Rows<2> rows, Ref out, Ref act, const T* weight, const T* bias, double eps) {
  static_assert(kNormLanes == kLanes);
  forEachItemByTeam(teams, rows.starts.size, [&](int64_t row, const Team& team) {
    const auto at = rows.starts.at(row);
    const Line to{out, at[0], rows.steps[0]}, x{act, at[1], rows.steps[1]};
    const auto meanOf = [&](auto term) {
      const auto laneSum = [&](int lane) {
        double sum = 0;
        for (int64_t i = lane; lane < kNormLanes && i < rows.length; i += kNormLanes) sum += term(x.load<T>(i));
        return sum;
      };
      return team.share(laneSum, [](auto get) { return joinNormLanes(get); }) / rows.length;
    };
    const RowNorm norm(meanOf, eps);
    team.forEach(rows.length, [&](int64_t i) { to.store(i, norm(x.load<T>(i), weight[i], bias[i])); });
  });
}

}  // namespace sw
