// The two halves of limiting the norms of a table's rows. Ranks that share a row join their powers in between.
#include "shared/functions/norms.h"
#include "support/kernel.h"
#include "support/lanes.h"
#include "support/pool.h"

namespace sw {
namespace {

// Calls body(power, row, step) for each listed row. Arrays: float64 powers, float table, distinct int64 rows.
template <class Body>
void forListedRows(const Call& call, Body body) {
  const Array &powers = call.array(0), &table = call.array(1), &rows = call.array(2);
  require(table.ndim == 2 && isFloat(table.dtype), "the table must be a matrix of floats");
  require(powers.contiguous() && rows.contiguous() && powers.size == rows.size, "each row needs a power");
  withStoredType(table.dtype, [&](auto zero) {
    using T = decltype(zero);
    if constexpr (std::is_floating_point_v<T> || kIsShortFloat<T>) {
      parallelFor(rows.size, kGrain / (table.shape[1] + 1), [&](int64_t begin, int64_t end) {
        for (int64_t i = begin; i < end; ++i) {
          const int64_t row = rows.as<int64_t>()[i];
          require(row >= 0 && row < table.shape[0], "a row is out of range");
          body(powers.as<double>()[i], table.as<T>() + row * table.strides[0], table.strides[1]);
        }
      });
    }
  });
}

}  // namespace

// Scalars: p.
SW_KERNEL(rowPowers) {
  const fn::Norm norm{call.real(0)};
  const int64_t width = call.array(1).shape[1];
  forListedRows(call, [&](double& power, const auto* row, int64_t step) {
    power = norm.identity();
    for (int64_t first = 0; first < width; first += kBlock) {
      Lanes<double, fn::Norm> lanes(norm.identity(), norm);
      lanes.take(std::min(kBlock, width - first),
                 [&](int64_t i) { return norm.term(convert<double>(row[(first + i) * step])); });
      power = norm(power, lanes.total());
    }
  });
}

// Scalars: p, the greatest norm. Scales the rows that pass it, in place.
SW_KERNEL(limitRows) {
  const fn::Norm norm{call.real(0)};
  const int64_t width = call.array(1).shape[1];
  forListedRows(call, [&](double power, auto* row, int64_t step) {
    const double scale = norm.limiting(power, call.real(1));
    for (int64_t i = 0; scale != 1 && i < width; ++i) {
      row[i * step] = convert<std::remove_pointer_t<decltype(row)>>(convert<double>(row[i * step]) * scale);
    }
  });
}

}  // namespace sw
