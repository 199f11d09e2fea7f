// Uniform, normal and exponential floats, and uniform integers. Each kernel takes its output, then its parameters and
// its place in the stream.
#include "shared/functions/sampling.h"
#include "support/draw.h"
#include "support/map.h"

namespace sw {
namespace {

// Fills `out` with valueOf(words, i), which is of the type `T` that `type` names.
template <class T, class ValueOf>
void sample(const Array& out, DType type, const Place& place, BlockTransform transform, ValueOf valueOf) {
  drawBox(out, out, place, sizeof(T) / 4, transform, [&](const Draws& draws) {
    alignas(64) T staged[kChunk];
    const bool direct = out.dtype == type && draws.outStep == 1;
    T* __restrict values = direct ? out.as<T>() + draws.outAt : staged;
    const Draws own = draws;
    const ValueOf make = valueOf;
    for (int i = 0; i < own.count; ++i) values[i] = make(own, i);
    if (direct) return;
    convertRow(out.at(draws.outAt), out.dtype, draws.outStep, reinterpret_cast<char*>(staged), type, 1, draws.count);
  });
}

template <class Body>
void withFloatType(DType dtype, Body body) {
  require(isFloat(dtype), "the output must be a float");
  dtype == DType::Float64 ? body(double{}) : body(float{});
}

// Elements 2i and 2i + 1 share a radius and an angle. Short loops keep more of the long chains in flight than one
// would.
template <class T>
void boxMuller(uint32_t* words, int blocks) {
  alignas(64) T radii[2 * kMostBlocks], angles[2 * kMostBlocks];
  const int pairs = blocks * 8 / sizeof(T);
  for (int i = 0; i < pairs; ++i) {
    radii[i] = fn::positive<T>(words, 2 * i);
    angles[i] = fn::angle<T>(words, 2 * i + 1);
  }
  for (int i = 0; i < pairs; ++i) radii[i] = fn::radius(radii[i]);
  T* const values = reinterpret_cast<T*>(words);
  for (int i = 0; i < pairs; ++i) {
    const auto [sin, cos] = math::sinCos(angles[i]);
    values[2 * i] = radii[i] * cos;
    values[2 * i + 1] = radii[i] * sin;
  }
}

}  // namespace

// Scalars: from, to.
SW_KERNEL(uniform) {
  const Array& out = call.array(0);
  withFloatType(out.dtype, [&](auto zero) {
    using T = decltype(zero);
    const auto between = [&](auto stored) {
      using Stored = decltype(stored);
      return fn::Uniform<T>::between(convert<Stored>(call.real(0)), convert<Stored>(call.real(1)));
    };
    const auto uniform = out.dtype == DType::Float16    ? between(Half{})
                         : out.dtype == DType::BFloat16 ? between(BFloat{})
                                                        : between(zero);
    sample<T>(out, computeType(out.dtype), Place(call, 2, out.ndim), nullptr,
              [=](const Draws& draws, int i) { return uniform(draws.words, i); });
  });
}

// Scalars: mean, standard deviation.
SW_KERNEL(normal) {
  const Array& out = call.array(0);
  withFloatType(out.dtype, [&](auto zero) {
    using T = decltype(zero);
    const fn::Normal<T> normal{T(call.real(0)), T(call.real(1))};
    sample<T>(out, computeType(out.dtype), Place(call, 2, out.ndim), boxMuller<T>,
              [=](const Draws& draws, int i) { return normal(reinterpret_cast<const T*>(draws.words)[i]); });
  });
}

// Scalars: the rate.
SW_KERNEL(exponential) {
  const Array& out = call.array(0);
  withFloatType(out.dtype, [&](auto zero) {
    using T = decltype(zero);
    const fn::Exponential<T> exponential{T(call.real(0))};
    sample<T>(out, computeType(out.dtype), Place(call, 1, out.ndim), nullptr,
              [=](const Draws& draws, int i) { return exponential(draws.words, i); });
  });
}

// Scalars: the least value, and the number of values modulo 2^64.
SW_KERNEL(randint) {
  const Array& out = call.array(0);
  const Place place(call, 2, out.ndim);
  const fn::Randint randint{uint64_t(call.integer(0)), uint64_t(call.integer(1)), place.seed, place.block};
  sample<int64_t>(out, DType::Int64, place, nullptr, [=](const Draws& draws, int i) {
    return randint(wideWord(draws.words, i), draws.position + i * draws.positionStep);
  });
}

}  // namespace sw
