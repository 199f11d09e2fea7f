// Draws categories from rows of weights, which are finite and not negative. All arrays are contiguous, with the
// categories or the samples last.
#include <cmath>

#include "shared/functions/categories.h"
#include "support/draw.h"
#include "support/map.h"
#include "support/shortlist.h"

namespace sw {
namespace {

class Weights {
 public:
  explicit Weights(const Array& array) : array_(array) {
    require(array.ndim > 0 && array.contiguous() && isFloat(array.dtype), "the weights must be contiguous floats");
    length = array.shape[array.ndim - 1];
    for (int d = 0; d < array.ndim - 1; ++d) rows *= array.shape[d];
  }

  // The data of an array with `width` elements for each row.
  template <class T>
  T* perRow(const Array& array, int64_t width = 1) const {
    require(array.contiguous() && array.size == rows * width, "an array does not fit the weights");
    return array.as<T>();
  }

  // The global position of a row's first element.
  uint64_t positionOf(int64_t row, const Place& place) const {
    int64_t position = place.first;
    for (int d = array_.ndim - 2; d >= 0; row /= array_.shape[d--])
      position += row % array_.shape[d] * place.strides[d];
    return position;
  }

  // Calls body(values, first, count) on one chunk of a row.
  template <class Body>
  void read(int64_t row, int64_t first, Body&& body) const {
    alignas(64) char buffer[kChunk * sizeof(double)];
    const int count = static_cast<int>(std::min(kChunk, length - first));
    const char* const values = denseRun(array_, row * length + first, 1, count, DType::Float64, buffer);
    body(reinterpret_cast<const double*>(values), first, count);
  }

  template <class Body>
  void scan(int64_t row, Body body) const {
    for (int64_t first = 0; first < length; first += kChunk) read(row, first, body);
  }

  void forRows(FunctionRef<void(int64_t, int64_t)> body) const { parallelFor(rows, kGrain / (length + 1), body); }

  int64_t rows = 1, length;

 private:
  const Array& array_;
};

int64_t lastLength(const Array& array) {
  require(array.ndim > 0, "the output needs a dim of samples");
  return array.shape[array.ndim - 1];
}

fn::Tickets ticketsFor(double greatest, int64_t bits) {
  require(bits > 0 && bits < 63 && greatest >= 0 && std::isfinite(greatest), "the scale is out of range");
  return {greatest, bits};
}

}  // namespace

// Arrays: int64 counts per row, weights. Scalars: the count at which to stop.
SW_KERNEL(countPositive) {
  const Weights weights(call.array(1));
  int64_t* const counts = weights.perRow<int64_t>(call.array(0));
  const int64_t enough = call.integer(0);
  weights.forRows([&](int64_t begin, int64_t end) {
    for (int64_t row = begin; row < end; ++row) {
      int64_t found = 0;
      for (int64_t first = 0; first < weights.length && found < enough; first += kChunk) {
        weights.read(row, first, [&](const double* values, int64_t, int count) {
          found += std::count_if(values, values + count, [](double weight) { return weight > 0; });
        });
      }
      counts[row] = std::min(found, enough);
    }
  });
}

// Without replacement: each category arrives after an exponential time over its weight, and the first to arrive win.
// Arrays: float64 logarithms of the first times, their int64 categories, weights. Scalars: the global index of the
// first category, the weights' place in the stream. A row with too few positive weights ends in infinite times.
SW_KERNEL(raceCategories) {
  const Weights weights(call.array(2));
  const int64_t k = lastLength(call.array(0)), firstCategory = call.integer(0);
  double* const times = weights.perRow<double>(call.array(0), k);
  int64_t* const categories = weights.perRow<int64_t>(call.array(1), k);
  const Place place(call, 1, call.array(2).ndim);
  if (k == 0) return;
  weights.forRows([&](int64_t begin, int64_t end) {
    constexpr int kStretch = 16;
    Shortlist<double> winners(k);
    alignas(64) uint32_t buffer[kChunk + 4 * kBlockGroup];
    for (int64_t row = begin; row < end; ++row) {
      const uint64_t start = weights.positionOf(row, place);
      winners.clear();
      // A time is at least its uniform over its weight, so nearly all categories lose without a logarithm. The margin
      // covers all rounding: this test decides what is computed, never who wins.
      double reach = INFINITY;
      weights.scan(row, [&](const double* values, int64_t first, int count) {
        const int skipped = (start + first) % 4;
        philoxBlocks(buffer, place.seed, place.block + (start + first) / 4, (skipped + count + 3) / 4);
        const uint32_t* const words = buffer + skipped;
        const auto mayWin = [&](int64_t i) { return static_cast<int32_t>(words[i] >> 1) <= values[i] * reach; };
        for (int from = 0; from < count; from += kStretch) {
          if (from + kStretch <= count) {
            int64_t hopeful = 0;
#pragma GCC unroll 1
            for (int64_t i = 0; i < kStretch; ++i) hopeful += mayWin(from + i);
            if (hopeful == 0) continue;
          }
          for (int i = from; i < std::min(from + kStretch, count); ++i) {
            if (!mayWin(i) || values[i] == 0) continue;
            const double time = fn::arrival(values[i], words[i], place.seed, place.block, start + first + i);
            if (!winners.offer(time, first + i)) continue;
            reach = math::exp(std::max(winners.bar(), -700.0)) * (0x1p31 * (1 + 1e-9));
          }
        }
      });
      const auto& items = winners.finish();
      for (size_t i = 0; i < static_cast<size_t>(k); ++i) {
        times[row * k + i] = i < items.size() ? items[i].key : INFINITY;
        categories[row * k + i] = i < items.size() ? firstCategory + items[i].index : -1;
      }
    }
  });
}

// Arrays: int64 totals per row, weights, the float64 greatest weight of each global row. Scalars: bits.
SW_KERNEL(countTickets) {
  const Weights weights(call.array(1));
  uint64_t* const totals = weights.perRow<uint64_t>(call.array(0));
  const double* const greatest = weights.perRow<double>(call.array(2));
  weights.forRows([&](int64_t begin, int64_t end) {
    for (int64_t row = begin; row < end; ++row) {
      const fn::Tickets tickets = ticketsFor(greatest[row], call.integer(0));
      uint64_t total = 0;
      weights.scan(row, [&](const double* values, int64_t, int count) {
        for (int i = 0; i < count; ++i) total += tickets.of(values[i]);
      });
      totals[row] = total;
    }
  });
}

// With replacement: a sample's two words pick one of the row's tickets. Those that another shard holds give -1.
// Arrays: int64 out, weights, the greatest weight of each global row, and if the rows are split, the int64 tickets
// before this shard and in all. Scalars: bits, the global index of the first category, out's place in the stream.
SW_KERNEL(drawTickets) {
  const Weights weights(call.array(1));
  const int64_t k = lastLength(call.array(0)), firstCategory = call.integer(1);
  int64_t* const out = weights.perRow<int64_t>(call.array(0), k);
  const double* const greatest = weights.perRow<double>(call.array(2));
  const bool split = call.arrayCount() > 3;
  const uint64_t* const before = split ? weights.perRow<uint64_t>(call.array(3)) : nullptr;
  const uint64_t* const totals = split ? weights.perRow<uint64_t>(call.array(4)) : nullptr;
  const Place place(call, 2, call.array(1).ndim);
  parallelFor(weights.rows, kGrain / (weights.length + 8 * k + 1), [&](int64_t begin, int64_t end) {
    // Category i holds the tickets from starts[i] up to starts[i + 1].
    std::vector<uint64_t> starts(weights.length + 1);
    for (int64_t row = begin; row < end; ++row) {
      const fn::Tickets tickets = ticketsFor(greatest[row], call.integer(0));
      uint64_t next = starts[0] = split ? before[row] : 0;
      weights.scan(row, [&](const double* values, int64_t first, int count) {
        uint64_t* const ends = starts.data() + first + 1;
        uint64_t sum = next;
        for (int i = 0; i < count; ++i) ends[i] = sum += tickets.of(values[i]);
        next = sum;
      });
      const uint64_t total = split ? totals[row] : next, position = weights.positionOf(row, place);
      parallelFor(k, kGrain / 8, [&](int64_t from, int64_t to) {
        alignas(64) uint32_t words[2 * kChunk + 4 * kBlockGroup];
        for (int64_t first = from; first < to; first += kChunk) {
          const int count = static_cast<int>(std::min(kChunk, to - first)), skipped = (position + first) % 2;
          philoxBlocks(words, place.seed, place.block + (position + first) / 2, (skipped + count + 1) / 2);
          for (int i = 0; i < count; ++i) {
            const uint64_t ticket = mulHigh(wideWord(words, skipped + i), total);
            int64_t holder = 0;
            for (int64_t left = weights.length; left > 1; left -= left / 2) {
              holder += starts[holder + left / 2] <= ticket ? left / 2 : 0;
            }
            out[row * k + first + i] = ticket >= starts[0] && ticket < next ? firstCategory + holder : -1;
          }
        }
      });
    }
  });
}

}  // namespace sw
