// From random words to samples. A float64 or an integer takes two words, and any other float one. `words` holds those
// of several elements side by side, and `i` counts elements.
#pragma once

#include "shared/angles.h"
#include "shared/dtype.h"
#include "shared/philox.h"

namespace sw {

// Two words as one, the first being the low half.
SW_INLINE uint64_t wideWord(const uint32_t* words, int64_t i) {
#ifdef __CUDACC_RTC__
  return words[2 * i] | uint64_t{words[2 * i + 1]} << 32;
#else
  // One load, which vectorises.
  uint64_t wide;
  __builtin_memcpy(&wide, words + 2 * i, sizeof wide);
  return wide;
#endif
}

// The middle of one of 2^52 equal parts of (0, 1), chosen by the high bits.
inline double openUnit(uint64_t bits) { return bitCast<double>(0x3ff0000000000000 | bits >> 12) - (1 - 0x1p-53); }

namespace fn {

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

// Normal elements 2i and 2i + 1 are the cosine and the sine of the angle of the second, times this function of the
// `positive` of the first (Box and Muller).
template <class T>
SW_INLINE T radius(T unit) {
  return std::sqrt(-2 * math::logOfNormal(unit));
}

// The next value down that the float type Stored holds.
template <class Stored>
SW_INLINE Stored justBelow(Stored value) {
  using Word = std::conditional_t<sizeof(Stored) == 2, uint16_t,
                                  math::detail::Bits<std::conditional_t<sizeof(Stored) == 4, float, double>>>;
  constexpr Word kSign = Word{1} << (8 * sizeof(Word) - 1);
  const Word bits = bitCast<Word>(value);
  return bitCast<Stored>(static_cast<Word>(bits == 0 || bits >= kSign ? (bits | kSign) + 1 : bits - 1));
}

// Rounding to the stored type never reaches the upper end, unless that type cannot tell it from the lower.
template <class T>
struct Uniform {
  T from, span, top;

  template <class Stored>
  static SW_INLINE Uniform between(Stored least, Stored end) {
    const T from = convert<T>(least);
    return {from, convert<T>(end) - from, std::max<T>(from, convert<T>(justBelow(end)))};
  }

  SW_INLINE T operator()(const uint32_t* words, int i) const {
    const T value = halfOpen<T>(words, i) * span + from;
    return value > top ? top : value;
  }
};

template <class T>
struct Normal {
  T mean, deviation;

  SW_INLINE T operator()(T standard) const { return standard * deviation + mean; }
};

template <class T>
struct Exponential {
  T rate;

  SW_INLINE T operator()(const uint32_t* words, int i) const {
    // Callers divide by these and take their logarithms, so none is 0 before it is scaled.
    constexpr T kBelowOne = 1 - std::numeric_limits<T>::epsilon() / 2;
    const T unit = positive<T>(words, i);
    return -math::logOfNormal(unit < kBelowOne ? unit : kBelowOne) / rate;
  }
};

// Multiplies and rejects (Lemire, "Fast random integer generation in an interval", 2019). A rejected element tries
// again in its own block with the upper half of the counter raised, so that it takes no other element's words.
struct Randint {
  // `range` is the number of values modulo 2^64, and `block` that of position 0.
  uint64_t low, range, seed, block, rejected = range == 0 ? 0 : -range % range;

  SW_INLINE int64_t operator()(uint64_t bits, uint64_t position) const {
    for (uint64_t attempt = 1; bits * range < rejected; ++attempt) {
      const PhiloxBlock words = philox(seed, block + position / 2, attempt);
      bits = position % 2 ? wideWord(&words[0], 1) : wideWord(&words[0], 0);
    }
    return low + (range == 0 ? bits : mulHigh(bits, range));
  }
};

constexpr int64_t kWords = int64_t{1} << 32;

// A word is a hit if the middle of its share of (0, 1) lies below p, so 0 never hits and 1 always does.
SW_INLINE bool isHit(uint32_t word, double p) { return word + 0.5 < p * kWords; }

// How many of the words hit, for p in [0, 1]. They are the least ones.
SW_INLINE int64_t hitsFor(double p) { return static_cast<int64_t>(std::ceil(p * kWords - 0.5)); }

// Hits are multiplied by 0, and the rest by 1 / (1 - p).
template <class T>
struct Dropout {
  uint32_t bound;
  T scale;

  SW_INLINE explicit Dropout(double p) : bound(hitsFor(p)), scale(hitsFor(p) == kWords ? 0 : 1 / (1 - p)) {}

  SW_INLINE T operator()(T x, uint32_t word) const { return x * (word < bound ? 0 : scale); }
};

}  // namespace fn
}  // namespace sw
