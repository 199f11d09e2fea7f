// The two halves of limiting the norms of a table's rows.
#include "cuda/kernels/support/ref.h"
#include "cuda/kernels/support/team.h"
#include "shared/functions/norms.h"

namespace sw {

struct ListedRows {
  Ref table;
  int64_t height, width, rowStep, columnStep;
  Ref rows;
  int64_t count;

  // Calls body(i, team, row i of the list). A team whose row is not in the table idles.
  template <class Body>
  SW_INLINE void forEach(Teams teams, Body body) const {
    forEachItemByTeam(teams, count, [&](int64_t i, Team team) {
      const auto row = rows.load<int64_t>(i);
      team.idle |= row < 0 || row >= height;
      body(i, team, Line{table, row * rowStep, columnStep});
    });
  }
};

__global__ void rowPowers(Teams teams, ListedRows listed, double* powers, fn::Norm norm) {
  listed.forEach(teams, [&](int64_t i, const Team& team, const Line& row) {
    const double power =
        team.fold(listed.width, norm.identity(), norm, [&](int64_t k) { return norm.term(row.load<double>(k)); });
    if (team.leads()) powers[i] = power;
  });
}

__global__ void limitRows(Teams teams, ListedRows listed, const double* powers, fn::Norm norm, double most) {
  listed.forEach(teams, [&](int64_t i, const Team& team, const Line& row) {
    const double scale = norm.limiting(powers[i], most);
    if (scale != 1) team.forEach(listed.width, [&](int64_t k) { row.store(k, row.load<double>(k) * scale); });
  });
}

}  // namespace sw
