// A stable merge sort of contiguous rows, in which each element finds its own place by a search in the other run. A run
// keeps only its first k, so a top-k soon has little left to do.
#include "cuda/kernels/support/grid.h"
#include "cuda/kernels/support/search.h"
#include "cuda/kernels/support/sort_key.h"

namespace sw {

constexpr int kSortTile = 1024;

// Each of the rows as sorted runs, which lie end to end. All but the last are made of `span` elements.
struct Runs {
  int64_t rows, length, k, span;

  SW_INLINE int64_t count() const { return (length + span - 1) / span; }
  SW_INLINE int64_t kept() const { return std::min(span, k); }
  SW_INLINE int64_t sizeOf(int64_t run) const { return std::clamp<int64_t>(length - run * span, 0, kept()); }
  SW_INLINE int64_t pitch() const { return (count() - 1) * kept() + sizeOf(count() - 1); }
};

// How many keys of the other run come before this one. Those of the earlier run win a tie.
template <class Key, class Index>
SW_INLINE Index placeAmong(const Key* other, Index count, Key key, bool isLater) {
  return countPreceding(count, [=](Index i) { return other[i] < key || (isLater && other[i] == key); });
}

// Makes the first runs in shared memory. Their span is a power of two, and a block takes as many as fill a tile.
template <class Key>
__global__ void sortTiles(Runs runs, Ref x, int64_t descending, Key* outKeys, int64_t* outPlaces) {
  __shared__ Key keys[2][kSortTile];
  __shared__ uint16_t places[2][kSortTile];
  const int span = runs.span, perTile = kSortTile / span;
  const int64_t perRow = runs.count(), all = runs.rows * perRow, pitch = runs.pitch();
  forEachItemByBlock((all + perTile - 1) / perTile, [&](int64_t tile) {
    const int used = std::min<int64_t>(perTile, all - tile * perTile) * span;
    const auto forSlots = [&](auto body) {
      for (int slot = threadIdx.x; slot < used; slot += blockDim.x) body(slot);
      __syncthreads();
    };
    const auto rowOf = [&](int slot) { return (tile * perTile + slot / span) / perRow; };
    const auto runOf = [&](int slot) { return (tile * perTile + slot / span) % perRow; };
    // The sort is stable, so the padding stays last.
    forSlots([&](int slot) {
      const int64_t i = runOf(slot) * span + slot % span;
      keys[0][slot] = i < runs.length ? keyAt<Key>(x, rowOf(slot) * runs.length + i, descending) : ~Key{0};
      places[0][slot] = slot % span;
    });
    int side = 0;
    for (int width = 1; width < span; width *= 2, side ^= 1) {
      forSlots([&](int slot) {
        const Key key = keys[side][slot];
        const int to = (slot & ~width) + placeAmong(keys[side] + ((slot ^ width) & -width), width, key, slot & width);
        keys[side ^ 1][to] = key;
        places[side ^ 1][to] = places[side][slot];
      });
    }
    forSlots([&](int slot) {
      const int64_t run = runOf(slot), to = rowOf(slot) * pitch + run * runs.kept() + slot % span;
      if (slot % span >= runs.sizeOf(run)) return;
      outKeys[to] = keys[side][slot];
      outPlaces[to] = run * span + places[side][slot];
    });
  });
}

template <class Key>
__global__ void mergeRuns(Runs runs, const Key* keys, const int64_t* places, Key* outKeys, int64_t* outPlaces) {
  const Runs merged{runs.rows, runs.length, runs.k, 2 * runs.span};
  const int64_t pitch = runs.pitch(), mergedPitch = merged.pitch(), kept = runs.kept();
  forEachItem(runs.rows * pitch, [&](int64_t item) {
    const int64_t row = item / pitch, run = (item - row * pitch) / kept, own = item - row * pitch - run * kept;
    const int64_t place =
        own + placeAmong(keys + row * pitch + (run ^ 1) * kept, runs.sizeOf(run ^ 1), keys[item], run & 1);
    if (place >= runs.k) return;
    const int64_t to = row * mergedPitch + run / 2 * merged.kept() + place;
    outKeys[to] = keys[item];
    outPlaces[to] = places[item];
  });
}

// The values are copied, not decoded from their keys, which keeps the sign of a zero and the bits of a NaN.
template <class Word>
__global__ void takeSorted(Runs runs, const int64_t* places, Ref x, Ref labels, int64_t first, Word* values,
                           int64_t* indices) {
  forEachItem(runs.rows * runs.k, [&](int64_t item) {
    const int64_t place = places[item], from = item / runs.k * runs.length + place;
    values[item] = x.word<Word>(from);
    indices[item] = labels.present() ? labels.get<int64_t>(from) : first + place;
  });
}

}  // namespace sw
