// The two halves of limiting the norms of a table's rows. Ranks that share a row join their powers in between.
#include <algorithm>
#include <cmath>

#include "shared/powers.h"
#include "support/kernel.h"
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

double withTerm(double power, double size, double p) {
  if (p == 2) return power + size * size;
  if (p == 1) return power + size;
  if (p == 0) return power + (size != 0);
  if (!std::isinf(p)) return power + math::pow(size, p);
  return size != size || (p > 0 ? size > power : size < power) ? size : power;
}

double normOf(double power, double p) {
  if (p == 2) return std::sqrt(power);
  return p == 1 || p == 0 || std::isinf(p) ? power : math::pow(power, 1 / p);
}

}  // namespace

// Scalars: p. A power is the sum of |x|^p, or for an infinite p the extreme |x|.
SW_KERNEL(rowPowers) {
  const double p = call.real(0);
  const int64_t width = call.array(1).shape[1];
  forListedRows(call, [&](double& result, const auto* row, int64_t step) {
    double power = std::isinf(p) && p < 0 ? INFINITY : 0;
    for (int64_t i = 0; i < width; ++i) power = withTerm(power, std::fabs(convert<double>(row[i * step])), p);
    result = power;
  });
}

// Scalars: p, the greatest norm. Scales the rows that pass it, in place.
SW_KERNEL(limitRows) {
  const double p = call.real(0), most = call.real(1);
  const int64_t width = call.array(1).shape[1];
  forListedRows(call, [&](double power, auto* row, int64_t step) {
    const double norm = normOf(power, p), scale = most / (norm + 1e-7);
    if (!(norm > most)) return;
    for (int64_t i = 0; i < width; ++i) {
      row[i * step] = convert<std::remove_pointer_t<decltype(row)>>(convert<double>(row[i * step]) * scale);
    }
  });
}

}  // namespace sw
