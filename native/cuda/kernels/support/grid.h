// How the threads of a grid share out items. There may be more items than threads, and more than 2^32 of them.
#pragma once

#include "shared/standard.h"

namespace sw {

// The threads of a block, unless a kernel says otherwise.
constexpr int kThreads = 256;
constexpr int kWarp = 32;
constexpr unsigned kWholeWarp = 0xffffffff;

SW_INLINE int64_t threadInGrid() { return int64_t{blockIdx.x} * blockDim.x + threadIdx.x; }
SW_INLINE int64_t threadsInGrid() { return int64_t{gridDim.x} * blockDim.x; }

// Calls body(i) for each i below `count`. Neighbouring threads get neighbouring items.
template <class Body>
SW_INLINE void forEachItem(int64_t count, Body body) {
  for (int64_t i = threadInGrid(); i < count; i += threadsInGrid()) body(i);
}

// The same with all threads of a block on each item, so that `body` may hold barriers.
template <class Body>
SW_INLINE void forEachItemByBlock(int64_t count, Body body) {
  for (int64_t i = blockIdx.x; i < count; i += gridDim.x) body(i);
}

}  // namespace sw
