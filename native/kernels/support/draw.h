// Hands each element of a shard the random words that belong to its global position.
#pragma once

#include "shared/functions/sampling.h"
#include "support/kernel.h"
#include "support/pool.h"

namespace sw {

// A shard's place in a stream. It is read from a call's last scalars: the seed, the offset in the stream, the global
// position of the shard's first element, and the global stride of each dim.
struct Place {
  Place(const Call& call, int firstScalar, int ndim);

  uint64_t seed, block;
  int64_t first, strides[kMaxDims];
};

// Philox writes this many blocks at once, so a buffer for it must hold a multiple.
constexpr int kBlockGroup = 8;

// Writes `count` consecutive blocks of a stream, four words each.
void philoxBlocks(uint32_t* words, uint64_t seed, uint64_t first, int count);

// At most kChunk elements of a row, with their words side by side. The others are in elements.
struct Draws {
  uint32_t* words;
  int count;
  int64_t position, positionStep, outAt, outStep, inAt, inStep;
};

constexpr int kMostBlocks = 256;

// Rewrites at most kMostBlocks whole blocks in place, for a sampler whose neighbouring elements share their words.
using BlockTransform = void (*)(uint32_t* words, int blocks);

// Visits all of `out` and `in`, which broadcasts to it, on the thread pool. The element at global position i has the
// `width` (1 or 2) words from i * width on. `body` may overwrite the words.
void drawBox(const Array& out, const Array& in, const Place& place, int width, BlockTransform transform,
             FunctionRef<void(const Draws&)> body);

}  // namespace sw
