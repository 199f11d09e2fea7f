// Values that follow from an element's global position.
#include "cuda/kernels/support/draw.h"
#include "cuda/kernels/support/ref.h"
#include "shared/functions/permutation.h"
#include "shared/functions/ranges.h"
#include "shared/functions/sampling.h"

namespace sw {

template <class T>
__global__ void arange(Line out, int64_t count, int64_t first, fn::Arange<T> at) {
  forEachItem(count, [&](int64_t i) { out.store(i, at(static_cast<T>(first + i))); });
}

__global__ void linspace(Line out, int64_t count, int64_t first, double start, double end, double length) {
  const fn::Linspace at{start, end, length - 1};
  forEachItem(count, [&](int64_t i) { out.store(i, at(static_cast<double>(first + i))); });
}

// The elements that one block of the stream serves.
template <class T>
constexpr int kPerBlock = sizeof(PhiloxBlock) / sizeof(T);

template <class T>
__global__ void uniform(Draws draws, Ref out, double from, double to) {
  const auto between = [&](auto stored) {
    return fn::Uniform<T>::between(convert<decltype(stored)>(from), convert<decltype(stored)>(to));
  };
  const auto sample = out.dtype() == DType::Float16    ? between(Half{})
                      : out.dtype() == DType::BFloat16 ? between(BFloat{})
                                                       : between(T{});
  draws.forEach<kPerBlock<T>>(
      [&](const uint32_t* words, int j, uint64_t, int64_t at, int64_t) { out.store(at, sample(words, j)); });
}

template <class T>
__global__ void normal(Draws draws, Ref out, double mean, double deviation) {
  const fn::Normal<T> sample{T(mean), T(deviation)};
  const auto boxMuller = [](PhiloxBlock words) {
    std::array<T, kPerBlock<T>> values;
#pragma unroll
    for (int j = 0; j < kPerBlock<T>; j += 2) {
      const T radius = fn::radius(fn::positive<T>(&words[0], j));
      const auto turn = math::sinCos(fn::angle<T>(&words[0], j + 1));
      values[j] = radius * turn.cos;
      values[j + 1] = radius * turn.sin;
    }
    return values;
  };
  draws.forEach<kPerBlock<T>>(
      boxMuller, [&](const auto& values, int j, uint64_t, int64_t at, int64_t) { out.store(at, sample(values[j])); });
}

template <class T>
__global__ void exponential(Draws draws, Ref out, double rate) {
  const fn::Exponential<T> sample{T(rate)};
  draws.forEach<kPerBlock<T>>(
      [&](const uint32_t* words, int j, uint64_t, int64_t at, int64_t) { out.store(at, sample(words, j)); });
}

__global__ void randint(Draws draws, Ref out, uint64_t low, uint64_t range) {
  const fn::Randint sample{low, range, draws.seed, draws.block()};
  draws.forEach<2>([&](const uint32_t* words, int j, uint64_t position, int64_t at, int64_t) {
    out.store(at, sample(wideWord(words, j), position));
  });
}

__global__ void bernoulli(Draws draws, Ref out, Ref p) {
  draws.forEach<4>([&](const uint32_t* words, int j, uint64_t, int64_t at, int64_t from) {
    out.store<float>(at, fn::isHit(words[j], p.load<double>(from)));
  });
}

template <class T>
__global__ void dropout(Draws draws, Ref out, Ref x, double p) {
  const fn::Dropout<T> drop(p);
  draws.forEach<4>([&](const uint32_t* words, int j, uint64_t, int64_t at, int64_t from) {
    out.store(at, drop(x.load<T>(from), words[j]));
  });
}

// One block shuffles all of a short permutation.
__global__ void shuffle(Line out, int64_t count, int64_t n, int64_t first, uint64_t seed, uint64_t offset) {
  __shared__ uint16_t values[fn::kShuffleLimit], partners[fn::kShuffleLimit];
  forEachItem(n, [&](int64_t i) {
    values[i] = i;
    partners[i] = fn::shufflePartner(philox(seed, offset / 4, i / 2), i);
  });
  __syncthreads();
  for (int i = 0; threadIdx.x == 0 && i < n; ++i) std::swap(values[i], values[partners[i]]);
  __syncthreads();
  forEachItem(count, [&](int64_t i) { out.store<int64_t>(i, values[first + i]); });
}

__global__ void permute(Line out, int64_t count, int64_t n, int64_t first, uint64_t seed, uint64_t offset) {
  const fn::Bijection bijection(n, seed, offset / 4);
  forEachItem(count, [&](int64_t i) { out.store(i, bijection.settled(bijection.network(first + i))); });
}

}  // namespace sw
