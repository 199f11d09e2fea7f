// Coin flips of one word each, written straight into the output.
#include <algorithm>

#include "shared/functions/sampling.h"
#include "support/draw.h"
#include "support/map.h"
#include "support/walk.h"

namespace sw {
namespace {

double probability(double p) {
  require(p >= 0 && p <= 1, "a probability is outside [0, 1]");
  return p;
}

template <class Word>
Word wordFor(double value, DType dtype) {
  Word word;
  convertRow(reinterpret_cast<char*>(&word), dtype, 1, reinterpret_cast<char*>(&value), DType::Float64, 1, 1);
  return word;
}

template <class Word, class Hits>
void write(const Array& out, const Draws& draws, Word one, Hits hits) {
  Word* __restrict const to = out.as<Word>() + draws.outAt;
  const int64_t step = draws.outStep, count = draws.count;
  if (step == 1) {
    for (int i = 0; i < count; ++i) to[i] = hits(i) ? one : 0;
  } else {
    for (int i = 0; i < count; ++i) to[i * step] = hits(i) ? one : 0;
  }
}

void fillWith(const Array& out, double value) {
  Walk(out).run(2 * kGrain, [&](const Row& row) {
    convertRow(out.at(row.offsets[0]), out.dtype, row.steps[0], reinterpret_cast<char*>(&value), DType::Float64, 0,
               row.count);
  });
}

template <class T>
void drop(const Array& out, const Array& in, DType type, const Place& place, double p) {
  const fn::Dropout<T> dropout(probability(p));
  drawBox(out, in, place, 1, nullptr, [&](const Draws& draws) {
    alignas(64) T staged[kChunk];
    char* const buffer = reinterpret_cast<char*>(staged);
    const T* const from = reinterpret_cast<const T*>(denseRun(in, draws.inAt, draws.inStep, draws.count, type, buffer));
    const uint32_t* const words = draws.words;
    const auto own = dropout;
    for (int i = 0, count = draws.count; i < count; ++i) staged[i] = own(from[i], words[i]);
    convertRow(out.at(draws.outAt), out.dtype, draws.outStep, buffer, type, 1, draws.count);
  });
}

}  // namespace

// Arrays: out, probabilities that broadcast to it. Scalars: the place in the stream.
SW_KERNEL(bernoulli) {
  const Array &out = call.array(0), &p = call.array(1);
  const Place place(call, 0, out.ndim);
  if (out.size == 0) return;
  withWordType(out.dtype, [&](auto zero) {
    using Word = decltype(zero);
    const Word one = wordFor<Word>(1, out.dtype);
    if (p.size != 1) {
      return drawBox(out, p, place, 1, nullptr, [&](const Draws& draws) {
        alignas(64) char buffer[kChunk * sizeof(double)];
        const auto* const chances =
            reinterpret_cast<const double*>(denseRun(p, draws.inAt, draws.inStep, draws.count, DType::Float64, buffer));
        // The chances may be the output itself, so all are read before any is written.
        uint32_t* const words = draws.words;
        for (int i = 0, count = draws.count; i < count; ++i) words[i] = fn::isHit(words[i], chances[i]);
        write(out, draws, one, [words](int i) { return words[i] != 0; });
      });
    }
    double chance;
    convertRow(reinterpret_cast<char*>(&chance), DType::Float64, 1, p.data, p.dtype, 1, 1);
    const int64_t hits = fn::hitsFor(probability(chance));
    if (hits == 0 || hits == fn::kWords) return fillWith(out, hits != 0);
    drawBox(out, out, place, 1, nullptr, [&](const Draws& draws) {
      write(out, draws, one,
            [words = draws.words, bound = static_cast<uint32_t>(hits)](int i) { return words[i] < bound; });
    });
  });
}

// Arrays: out, in. Scalars: p, the place in the stream.
SW_KERNEL(dropout) {
  const Array &out = call.array(0), &in = call.array(1);
  const Place place(call, 1, out.ndim);
  if (out.dtype == DType::Float64)
    drop<double>(out, in, DType::Float64, place, call.real(0));
  else
    drop<float>(out, in, DType::Float32, place, call.real(0));
}

// Arrays: the fault word, a contiguous array. Scalars: most. Finds the first value that is not in [0, most].
SW_KERNEL(firstImproper) {
  const Array& in = call.array(1);
  require(in.contiguous() && isFloat(in.dtype), "the array must be of contiguous floats");
  const auto search = [&](auto zero, DType type) -> int64_t {
    using T = decltype(zero);
    const T most = std::min<double>(call.real(0), std::numeric_limits<T>::max());
    const auto improper = [most](T value) -> int { return !(value >= 0) | !(value <= most); };
    alignas(64) char buffer[kChunk * sizeof(T)];
    for (int64_t first = 0; first < in.size; first += kChunk) {
      const int64_t count = std::min(kChunk, in.size - first);
      const T* const values = reinterpret_cast<const T*>(denseRun(in, first, 1, count, type, buffer));
      int found = 0;
      for (int i = 0; i < count; ++i) found |= improper(values[i]);
      if (found) return first + (std::find_if(values, values + count, improper) - values);
    }
    return -1;
  };
  call.word(0) = in.dtype == DType::Float64 ? search(double{}, DType::Float64) : search(float{}, DType::Float32);
}

}  // namespace sw
