// Hands each element of a shard the random words that belong to its global position.
#pragma once

#include "cuda/kernels/support/grid.h"
#include "cuda/kernels/support/walk.h"
#include "shared/philox.h"

namespace sw {

// The operands of `rows` are the global positions from `first` on, and two arrays.
struct Draws {
  uint64_t seed, offset;
  int64_t first;
  Rows<3> rows;

  SW_INLINE uint64_t block() const { return offset / 4; }

  // A thread takes one block of the stream, which serves `kPer` positions. It calls prepare(words) once, and then
  // body(what that gave, the element's number in the block, its position, its offsets in the two arrays).
  template <int kPer, class Prepare, class Body>
  SW_INLINE void forEach(Prepare prepare, Body body) const {
    const bool dense = rows.steps[0] == 1;
    const int64_t perRow = dense ? (rows.length + 2 * kPer - 2) / kPer : rows.length;
    forEachItem(rows.starts.size * perRow, [&](int64_t item) {
      const int64_t row = rows.starts.size > 1 ? item / perRow : 0, part = item - row * perRow;
      const auto at = rows.starts.at(row);
      const uint64_t start = first + at[0], lone = start + part * rows.steps[0];
      const uint64_t number = dense ? start / kPer + part : lone / kPer;
      const auto prepared = prepare(philox(seed, block() + number));
#pragma unroll
      for (int j = 0; j < kPer; ++j) {
        const uint64_t position = number * kPer + j, i = dense ? position - start : part;
        if (dense ? i >= rows.length : position != lone) continue;
        body(prepared, j, position, at[1] + i * rows.steps[1], at[2] + i * rows.steps[2]);
      }
    });
  }

  // With the words as they are.
  template <int kPer, class Body>
  SW_INLINE void forEach(Body body) const {
    forEach<kPer>([](PhiloxBlock words) { return words; },
                  [&](const PhiloxBlock& words, auto... rest) { body(&words[0], rest...); });
  }
};

}  // namespace sw
