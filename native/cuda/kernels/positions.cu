// Kernels that turn masks and counts into lists of indices.
#include "cuda/kernels/support/grid.h"
#include "cuda/kernels/support/ref.h"
#include "cuda/kernels/support/search.h"
#include "cuda/kernels/support/walk.h"

namespace sw {

// A block of threads takes one of `parts` equal parts of a contiguous mask.
struct Mask {
  Ref flags;
  int64_t size, parts;

  // Calls body(position, how many of the part's true elements come before it) for each, and returns their number.
  template <class Body>
  SW_INLINE int64_t forEachTrue(int64_t part, Body body) const {
    __shared__ int counts[kThreads / kWarp];
    const int64_t length = (size + parts - 1) / parts, end = std::min(size, (part + 1) * length);
    const int warp = threadIdx.x / kWarp, lane = threadIdx.x % kWarp;
    int64_t found = 0;
    for (int64_t first = part * length; first < end; first += kThreads) {
      const int64_t position = first + threadIdx.x;
      const bool isTrue = position < end && flags.word<uint8_t>(position) != 0;
      const unsigned votes = __ballot_sync(kWholeWarp, isTrue);
      if (lane == 0) counts[warp] = __popc(votes);
      __syncthreads();
      for (int each = 0; each < kThreads / kWarp; ++each) {
        if (each == warp && isTrue) body(position, found + __popc(votes & ((1u << lane) - 1)));
        found += counts[each];
      }
      __syncthreads();
    }
    return found;
  }
};

__global__ void countTrue(Mask mask, int64_t* counts) {
  forEachItemByBlock(mask.parts, [&](int64_t part) {
    const int64_t found = mask.forEachTrue(part, [](int64_t, int64_t) {});
    if (threadIdx.x == 0) counts[part] = found;
  });
}

// `dims` has the mask's lengths and then what to add to each coordinate.
__global__ void listTrue(Mask mask, const int64_t* starts, int64_t* out, int64_t rows, int64_t ndim,
                         std::array<int64_t, 2 * kMaxDims> dims) {
  forEachItemByBlock(mask.parts, [&](int64_t part) {
    mask.forEachTrue(part, [&](int64_t position, int64_t before) {
      const int64_t row = starts[part] + before;
      if (row < 0 || row >= rows) return;
      for (int d = ndim - 1; d >= 0; position /= dims[d--])
        out[row * ndim + d] = position % dims[d] + dims[kMaxDims + d];
    });
  });
}

// `ends` are the running sums of the counts.
__global__ void repeatPositions(int64_t* out, int64_t size, const int64_t* ends, int64_t count) {
  forEachItem(size, [&](int64_t i) { out[i] = countPreceding(count, [&](int64_t k) { return ends[k] <= i; }); });
}

}  // namespace sw
