// Reduces one dim of an array.
//
// The order of operations depends on the index along that dim alone, never on the other dims, the strides, the
// instruction set or the threads; a rank that holds whole rows therefore gets the standalone bits. The dim is cut into
// blocks of kBlock. In a block, element i joins lane i % kLanes; then the lanes are joined in order, and then the
// blocks.
#pragma once

#include <algorithm>
#include <vector>

#include "support/map.h"
#include "support/walk.h"

namespace sw {

constexpr int kLanes = 16;
constexpr int64_t kBlock = 16384;

// Reads elements as `In`, which `inType` names, and accumulates them as `Total`, which `totalType` names.
// `join(identity, x)` must be x to the bit.
template <class In, class Total, class Join>
class Fold {
 public:
  Fold(DType inType, DType totalType, Total identity, Join join)
      : inType_(inType), totalType_(totalType), identity_(identity), join_(join) {}

  // `out` has the shape of `in` with `dim` at length 1.
  void run(const Array& out, const Array& in, int dim) const {
    require(out.ndim == in.ndim && out.shape[dim] == 1, "the output must keep the reduced dim at length 1");
    for (int d = 0; d < in.ndim; ++d) require(d == dim || out.shape[d] == in.shape[d], "the shapes do not match");
    const int64_t length = in.shape[dim], step = in.strides[dim];
    // Ranges narrower than kWidth would read little of each row that they cross.
    const int64_t grain = std::max<int64_t>(kGrain / std::max<int64_t>(length, 1), step == 1 ? 1 : kWidth / 4);
    Walk(in, dim).add(out).run(grain, [&](const Row& row) {
      const bool across = row.count >= 4 && (length <= kLanes || row.steps[0] < step);
      for (int64_t done = 0; done < row.count; done += kWidth) {
        const int64_t width = std::min(kWidth, row.count - done), start = row.offsets[0] + done * row.steps[0];
        Total totals[kWidth];
        if (across) {
          foldAcross(totals, width, in, start, row.steps[0], length, step);
        } else {
          for (int64_t j = 0; j < width; ++j) totals[j] = foldAlong(in, start + j * row.steps[0], length, step);
        }
        convertRow(out.at(row.offsets[1] + done * row.steps[1]), out.dtype, row.steps[1],
                   reinterpret_cast<const char*>(totals), totalType_, 1, width);
      }
    });
  }

 private:
  static constexpr int64_t kWidth = kChunk;

  const In* read(const Array& in, int64_t start, int64_t step, int64_t count, In* buffer) const {
    return reinterpret_cast<const In*>(denseRun(in, start, step, count, inType_, reinterpret_cast<char*>(buffer)));
  }

  Total foldBlock(const Array& in, int64_t start, int64_t length, int64_t step) const {
    Total lanes[kLanes];
    std::fill_n(lanes, kLanes, identity_);
    In buffer[kChunk];
    const int64_t chunk = in.dtype == inType_ && step == 1 ? kBlock : kChunk;
    for (int64_t done = 0; done < length; done += chunk) {
      const int64_t count = std::min(chunk, length - done);
      joinLanes(lanes, read(in, start + done * step, step, count, buffer), count);
    }
    Total total = identity_;
    for (int64_t lane = 0; lane < std::min<int64_t>(kLanes, length); ++lane) total = join_(total, lanes[lane]);
    return total;
  }

  void joinLanes(Total* __restrict lanes, const In* __restrict values, int64_t count) const {
    Total held[kLanes];
    std::copy_n(lanes, kLanes, held);
    int64_t i = 0;
    for (; i + kLanes <= count; i += kLanes) {
#pragma GCC unroll 4
      for (int lane = 0; lane < kLanes; ++lane) held[lane] = join_(held[lane], static_cast<Total>(values[i + lane]));
    }
    std::copy_n(held, kLanes, lanes);
    for (int lane = 0; i < count; ++lane, ++i) lanes[lane] = join_(lanes[lane], static_cast<Total>(values[i]));
  }

  // One result, vectorised along the dim.
  Total foldAlong(const Array& in, int64_t start, int64_t length, int64_t step) const {
    if (length <= kBlock) return foldBlock(in, start, length, step);
    std::vector<Total> blocks((length + kBlock - 1) / kBlock);
    parallelFor(blocks.size(), 2 * kGrain / kBlock, [&](int64_t begin, int64_t end) {
      for (int64_t b = begin; b < end; ++b) {
        blocks[b] = foldBlock(in, start + b * kBlock * step, std::min(kBlock, length - b * kBlock), step);
      }
    });
    Total total = identity_;
    for (const Total block : blocks) total = join_(total, block);
    return total;
  }

  // `width` results that start `spacing` apart, vectorised across them.
  void foldAcross(Total* totals, int64_t width, const Array& in, int64_t start, int64_t spacing, int64_t length,
                  int64_t step) const {
    Total block[kWidth], lane[kWidth];
    In buffer[kWidth];
    std::fill_n(totals, width, identity_);
    for (int64_t first = 0; first < length; first += kBlock) {
      const int64_t end = std::min(first + kBlock, length);
      std::fill_n(block, width, identity_);
      for (int64_t head = first; head < std::min(first + kLanes, end); ++head) {
        std::fill_n(lane, width, identity_);
        for (int64_t i = head; i < end; i += kLanes) {
          joinEach(lane, read(in, start + i * step, spacing, width, buffer), width);
        }
        joinEach(block, lane, width);
      }
      joinEach(totals, block, width);
    }
  }

  template <class T>
  void joinEach(Total* __restrict totals, const T* __restrict values, int64_t width) const {
    for (int64_t j = 0; j < width; ++j) totals[j] = join_(totals[j], static_cast<Total>(values[j]));
  }

  DType inType_, totalType_;
  Total identity_;
  Join join_;
};

// Folds the call's array 1 into its array 0 along the dim in scalar 0.
template <class In, class Total, class Join>
void foldDim(const Call& call, DType inType, DType totalType, Total identity, Join join) {
  Fold<In, Total, Join>(inType, totalType, identity, join)
      .run(call.array(0), call.array(1), call.dim(0, call.array(1)));
}

}  // namespace sw
