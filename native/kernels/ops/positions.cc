// Kernels that turn masks and counts into lists of indices.
#include <algorithm>

#include "support/kernel.h"
#include "support/pool.h"

namespace sw {
namespace {

// Threads take a mask in blocks: as many, of equal length, as the array of their starts has elements.
struct Blocks {
  Blocks(const Array& starts, const Array& mask) : count(starts.size), size(mask.size) {
    require(mask.dtype == DType::Bool && mask.contiguous(), "the mask must be contiguous bools");
    require(starts.dtype == DType::Int64 && starts.contiguous() && count > 0, "each block needs a start");
  }

  int64_t begin(int64_t block) const { return std::min(size, block * ((size + count - 1) / count)); }

  int64_t count, size;
};

}  // namespace

// Arrays: int64 starts, the int64 total, mask. Writes how many true elements come before each block, and in all.
SW_KERNEL(countTrue) {
  const Blocks blocks(call.array(0), call.array(2));
  int64_t* const starts = call.array(0).as<int64_t>();
  const uint8_t* const mask = call.array(2).as<uint8_t>();
  parallelFor(blocks.count, 1, [&](int64_t begin, int64_t end) {
    for (int64_t b = begin; b < end; ++b) {
      starts[b] = std::count_if(mask + blocks.begin(b), mask + blocks.begin(b + 1), [](uint8_t x) { return x != 0; });
    }
  });
  int64_t total = 0;
  for (int64_t b = 0; b < blocks.count; ++b) total += std::exchange(starts[b], total);
  call.word(1) = total;
}

// Arrays: int64 out [count, ndim], the starts from countTrue, mask. Scalars: what to add to each coordinate.
SW_KERNEL(listTrue) {
  const Array &out = call.array(0), &mask = call.array(2);
  const Blocks blocks(call.array(1), mask);
  const int ndim = mask.ndim, last = ndim - 1;
  require(out.ndim == 2 && out.shape[1] == ndim && out.contiguous(), "the output must be [count, ndim]");
  if (out.size == 0 || mask.size == 0) return;
  const int64_t* const starts = call.array(1).as<int64_t>();
  const uint8_t* const flags = mask.as<uint8_t>();
  int64_t* const rows = out.as<int64_t>();
  parallelFor(blocks.count, 1, [&](int64_t begin, int64_t end) {
    int64_t row = starts[begin];
    const int64_t stop = end < blocks.count ? starts[end] : out.shape[0], limit = blocks.begin(end);
    require(row >= 0 && stop <= out.shape[0], "the starts do not fit the output");
    for (int64_t at = blocks.begin(begin); at < limit;) {
      int64_t index[kMaxDims];
      for (int64_t d = last, rest = at; d >= 0; rest /= mask.shape[d--]) {
        index[d] = rest % mask.shape[d] + call.integer(static_cast<int>(d));
      }
      const int64_t run = std::min(limit - at, mask.shape[last] - at % mask.shape[last]), first = row;
      // Every element is written and only a true one is kept, since a branch here could not be predicted.
      for (int64_t i = 0; i < run && row < stop; ++i) {
        rows[row * ndim + last] = index[last] + i;
        row += flags[at + i] != 0;
      }
      for (int d = 0; d < last; ++d) {
        for (int64_t kept = first; kept < row; ++kept) rows[kept * ndim + d] = index[d];
      }
      at += run;
    }
  });
}

// Arrays: int64 out, int64 counts; both contiguous. Writes each position as often as its count says.
SW_KERNEL(repeatPositions) {
  const Array &out = call.array(0), &counts = call.array(1);
  require(out.contiguous() && counts.contiguous(), "the arrays must be contiguous");
  int64_t* next = out.as<int64_t>();
  int64_t* const end = next + out.size;
  for (int64_t i = 0; i < counts.size; ++i) {
    const int64_t count = counts.as<int64_t>()[i];
    require(count >= 0 && count <= end - next, "the counts do not fit the output");
    next = std::fill_n(next, count, i);
  }
  require(next == end, "the counts do not fill the output");
}

}  // namespace sw
