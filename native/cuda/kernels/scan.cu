// Running sums and products, one element after another.
#include "cuda/kernels/support/grid.h"
#include "cuda/kernels/support/ref.h"
#include "cuda/kernels/support/walk.h"
#include "shared/functions/arithmetic.h"

namespace sw {

constexpr int kScanTile = 2048;

// A thread runs along one piece of a row, and a block stages `height` pieces in shared memory, so that it reads and
// writes in runs. The operands of `rows` are x, out and start, and the pieces are numbered as in [pieces, rows].
// A piece after a row's first goes on from `before` of the last one. Without `out`, it only writes its total.
template <class T, class Join>
__global__ void scan(Rows<3> rows, Ref x, Ref out, Ref start, T identity, int64_t backward, int64_t pieceLength,
                     int64_t height, int64_t across, const T* before, T* totals) {
  // The extra column spreads the pieces over the banks.
  __shared__ T tile[kScanTile + kThreads];
  __shared__ int64_t from[kThreads], to[kThreads], lengths[kThreads];
  const int64_t count = rows.starts.size, items = count * ((rows.length + pieceLength - 1) / pieceLength);
  const int64_t fromStep = backward ? -rows.steps[0] : rows.steps[0],
                toStep = backward ? -rows.steps[1] : rows.steps[1];
  const int own = threadIdx.x, high = height, wide = std::min<int64_t>(kScanTile / high, pieceLength);
  forEachItemByBlock((items + high - 1) / high, [&](int64_t band) {
    const int64_t item = band * high + own;
    const bool runs = own < high && item < items;
    T total = identity;
    if (own < high) lengths[own] = 0;
    if (runs) {
      const auto at = rows.starts.at(item % count);
      const int64_t skipped = item / count * pieceLength, first = backward ? rows.length - 1 - skipped : skipped;
      from[own] = at[0] + first * rows.steps[0];
      to[own] = at[1] + first * rows.steps[1];
      lengths[own] = std::min(pieceLength, rows.length - skipped);
      if (skipped == 0 && start.present()) total = start.load<T>(at[2]);
      if (skipped > 0 && before) total = before[item - count];
    }
    __syncthreads();
    for (int64_t done = 0; done < pieceLength; done += wide) {
      const auto forTile = [&](auto body) {
        for (int e = own; e < high * wide; e += blockDim.x) {
          const int piece = across ? e % high : e / wide, column = across ? e / high : e % wide;
          if (done + column < lengths[piece]) body(tile[piece * (wide + 1) + column], piece, done + column);
        }
        __syncthreads();
      };
      forTile([&](T& cell, int piece, int64_t i) { cell = x.load<T>(from[piece] + i * fromStep); });
      for (int column = 0; runs && column < wide && done + column < lengths[own]; ++column) {
        T& cell = tile[own * (wide + 1) + column];
        cell = total = Join{}(total, cell);
      }
      __syncthreads();
      if (out.present()) forTile([&](T cell, int piece, int64_t i) { out.store(to[piece] + i * toStep, cell); });
    }
    if (runs && !out.present()) totals[item] = total;
  });
}

}  // namespace sw
