// Draws categories from contiguous rows of weights, which are finite and not negative.
#include "cuda/kernels/support/draw.h"
#include "cuda/kernels/support/ref.h"
#include "cuda/kernels/support/search.h"
#include "shared/functions/categories.h"

namespace sw {

// The arrays of `draws` are the times, whose rows are `pitch` apart, and the weights. A sort then finds the winners.
__global__ void race(Draws draws, double* times, int64_t* categories, int64_t pitch, Ref weights,
                     int64_t firstCategory) {
  draws.forEach<4>([&](const uint32_t* words, int j, uint64_t position, int64_t at, int64_t from) {
    const auto weight = weights.load<double>(from);
    times[at] = weight > 0 ? fn::arrival(weight, words[j], draws.seed, draws.block(), position)
                           : std::numeric_limits<double>::infinity();
    categories[at] = weight > 0 ? firstCategory + at % pitch : -1;
  });
}

__global__ void issueTickets(uint64_t* tickets, int64_t size, int64_t length, Ref weights, Ref greatest, int64_t bits) {
  forEachItem(size, [&](int64_t i) {
    tickets[i] = fn::Tickets(greatest.load<double>(i / length), bits).of(weights.load<double>(i));
  });
}

// The arrays of `draws` are the output and the number of its row. `ends` are the running sums of each row's tickets.
__global__ void drawTickets(Draws draws, int64_t* out, const uint64_t* ends, int64_t length, Ref before, Ref totals,
                            int64_t firstCategory) {
  draws.forEach<2>([&](const uint32_t* words, int j, uint64_t, int64_t at, int64_t row) {
    const uint64_t* const own = ends + row * length;
    const uint64_t held = length > 0 ? own[length - 1] : 0, total = totals.present() ? totals.get<uint64_t>(row) : held;
    // One that an earlier shard holds wraps round.
    const uint64_t ticket = mulHigh(wideWord(words, j), total) - (before.present() ? before.get<uint64_t>(row) : 0);
    out[at] = ticket < held ? firstCategory + countPreceding(length, [&](int64_t k) { return own[k] <= ticket; }) : -1;
  });
}

}  // namespace sw
