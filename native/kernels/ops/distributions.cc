// Uniform, normal and exponential floats, and uniform integers. Each kernel takes its output, then its parameters and
// its place in the stream. A float64 or an integer takes two words, and any other float one.
#include <algorithm>

#include "shared/math.h"
#include "shared/philox.h"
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

// In [0, 1).
template <class T>
SW_INLINE T halfOpen(const uint32_t* words, int i) {
  if constexpr (sizeof(T) == 4)
    return static_cast<float>(static_cast<int32_t>(words[i] >> 8)) * 0x1p-24f;
  else
    return static_cast<double>(static_cast<int64_t>(wideWord(words, i) >> 11)) * 0x1p-53;
}

// Above 0, and as fine there as the words allow, since its logarithm makes the tails. A float32 may round to 1.
template <class T>
SW_INLINE T positive(const uint32_t* words, int i) {
  if constexpr (sizeof(T) == 4)
    return (static_cast<float>(static_cast<int32_t>(words[i] >> 1)) + 0.5f) * 0x1p-31f;
  else
    return openUnit(wideWord(words, i));
}

// From -pi to pi.
template <class T>
SW_INLINE T angle(const uint32_t* words, int i) {
  constexpr double kPi = 3.141592653589793;
  if constexpr (sizeof(T) == 4)
    return static_cast<float>(static_cast<int32_t>(words[i])) * float(kPi * 0x1p-31);
  else
    return (openUnit(wideWord(words, i)) - 0.5) * (2 * kPi);
}

// Elements 2i and 2i + 1 share a radius and an angle. Short loops keep more of the long chains in flight than one
// would.
template <class T>
void boxMuller(uint32_t* words, int blocks) {
  alignas(64) T radii[2 * kMostBlocks], angles[2 * kMostBlocks];
  const int pairs = blocks * 8 / sizeof(T);
  for (int i = 0; i < pairs; ++i) {
    radii[i] = positive<T>(words, 2 * i);
    angles[i] = angle<T>(words, 2 * i + 1);
  }
  for (int i = 0; i < pairs; ++i) radii[i] = std::sqrt(-2 * math::logOfNormal(radii[i]));
  T* const values = reinterpret_cast<T*>(words);
  for (int i = 0; i < pairs; ++i) {
    const auto [sin, cos] = math::sinCos(angles[i]);
    values[2 * i] = radii[i] * cos;
    values[2 * i + 1] = radii[i] * sin;
  }
}

// `value` as a float dtype holds it or, with `below`, that dtype's next value down.
double heldAs(DType dtype, double value, bool below) {
  alignas(8) char held[8];
  convertRow(held, dtype, 1, reinterpret_cast<char*>(&value), DType::Float64, 1, 1);
  if (below) {
    withWordType(dtype, [&](auto zero) {
      using Word = decltype(zero);
      constexpr Word kSign = Word{1} << (8 * sizeof(Word) - 1);
      Word& bits = *reinterpret_cast<Word*>(held);
      bits = bits == 0 || bits >= kSign ? (bits | kSign) + 1 : bits - 1;
    });
  }
  convertRow(reinterpret_cast<char*>(&value), DType::Float64, 1, held, dtype, 1, 1);
  return value;
}

}  // namespace

// Scalars: from, to. Rounding never reaches `to`, unless the dtype cannot tell it from `from`.
SW_KERNEL(uniform) {
  const Array& out = call.array(0);
  withFloatType(out.dtype, [&](auto zero) {
    using T = decltype(zero);
    const T from = heldAs(out.dtype, call.real(0), false), to = heldAs(out.dtype, call.real(1), false);
    const T span = to - from, top = std::max<T>(from, heldAs(out.dtype, to, true));
    sample<T>(out, computeType(out.dtype), Place(call, 2, out.ndim), nullptr, [=](const Draws& draws, int i) {
      const T value = halfOpen<T>(draws.words, i) * span + from;
      return value > top ? top : value;
    });
  });
}

// Scalars: mean, standard deviation.
SW_KERNEL(normal) {
  const Array& out = call.array(0);
  withFloatType(out.dtype, [&](auto zero) {
    using T = decltype(zero);
    const T mean = call.real(0), deviation = call.real(1);
    sample<T>(out, computeType(out.dtype), Place(call, 2, out.ndim), boxMuller<T>,
              [=](const Draws& draws, int i) { return reinterpret_cast<const T*>(draws.words)[i] * deviation + mean; });
  });
}

// Scalars: the rate.
SW_KERNEL(exponential) {
  const Array& out = call.array(0);
  withFloatType(out.dtype, [&](auto zero) {
    using T = decltype(zero);
    const T rate = call.real(0);
    // Callers divide by these and take their logarithms, so none is 0 before it is scaled.
    constexpr T kBelowOne = 1 - std::numeric_limits<T>::epsilon() / 2;
    sample<T>(out, computeType(out.dtype), Place(call, 1, out.ndim), nullptr, [=](const Draws& draws, int i) {
      const T unit = positive<T>(draws.words, i);
      return -math::logOfNormal(unit < kBelowOne ? unit : kBelowOne) / rate;
    });
  });
}

// Scalars: the least value, and the number of values modulo 2^64.
// Multiplies and rejects (Lemire, "Fast random integer generation in an interval", 2019). A rejected element tries
// again in its own block with the upper half of the counter raised, so that it takes no other element's words.
SW_KERNEL(randint) {
  const Array& out = call.array(0);
  const uint64_t low = call.integer(0), range = call.integer(1), rejected = range == 0 ? 0 : -range % range;
  const Place place(call, 2, out.ndim);
  sample<int64_t>(out, DType::Int64, place, nullptr, [=, &place](const Draws& draws, int i) {
    uint64_t bits = wideWord(draws.words, i);
    for (uint64_t attempt = 1; bits * range < rejected; ++attempt) {
      const uint64_t position = draws.position + i * draws.positionStep;
      bits = wideWord(philox(place.seed, place.block + position / 2, attempt).data(), position % 2);
    }
    return low + (range == 0 ? bits : static_cast<uint64_t>((static_cast<__uint128_t>(bits) * range) >> 64));
  });
}

}  // namespace sw
