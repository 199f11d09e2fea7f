// Element types and the conversions between them.
#pragma once

#include "shared/standard.h"

namespace sw {

// In the order of DTYPES in src/dtype.ts.
enum class DType { Bool, Uint8, Int8, Int16, Int32, Int64, Float16, BFloat16, Float32, Float64 };
constexpr int kDTypeCount = 10;

constexpr int itemSize(DType dtype) {
  constexpr int sizes[kDTypeCount] = {1, 1, 1, 2, 4, 8, 2, 2, 4, 8};
  return sizes[static_cast<int>(dtype)];
}

constexpr bool isFloat(DType dtype) { return dtype >= DType::Float16; }

// The dtype in which arithmetic on `dtype` is done.
constexpr DType computeType(DType dtype) {
  return dtype == DType::Float16 || dtype == DType::BFloat16 ? DType::Float32 : dtype;
}

// IEEE binary16. Rounds to nearest even and treats NaN as the F16C instructions do, so that both give the same bits.
struct Half {
  uint16_t bits;

  static Half from(float value) {
    const uint32_t word = bitCast<uint32_t>(value), sign = (word >> 16) & 0x8000, size = word & 0x7fffffff;
    uint32_t rest;
    if (size > 0x7f800000) {
      rest = 0x7e00 | ((size >> 13) & 0x3ff);
    } else if (size >= 0x477ff000) {
      rest = 0x7c00;
    } else if (size < 0x38800000) {
      // The last place of 0.5f is one subnormal step, so the addition does the rounding.
      rest = bitCast<uint32_t>(bitCast<float>(size) + 0.5f) - 0x3f000000;
    } else {
      rest = (size - 0x38000000 + 0xfff + ((size >> 13) & 1)) >> 13;
    }
    return {static_cast<uint16_t>(sign | rest)};
  }

  float widen() const {
    const uint32_t sign = uint32_t(bits & 0x8000) << 16, size = bits & 0x7fff;
    if (size >= 0x7c00) return bitCast<float>(sign | (size > 0x7c00 ? 0x7fc00000 : 0x7f800000) | (size << 13));
    if (size < 0x400) return bitCast<float>(sign | bitCast<uint32_t>(static_cast<float>(size) * 0x1p-24f));
    return bitCast<float>(sign | ((size << 13) + 0x38000000));
  }
};

// The upper half of a float32, rounded to nearest even.
struct BFloat {
  uint16_t bits;

  static BFloat from(float value) {
    const uint32_t word = bitCast<uint32_t>(value), rounded = (word + 0x7fff + ((word >> 16) & 1)) >> 16;
    return {static_cast<uint16_t>(value != value ? 0x7fc0 : rounded)};
  }

  float widen() const { return bitCast<float>(uint32_t(bits) << 16); }
};

// One byte. Any byte but 0 reads as true; kernels write 0 and 1 only.
struct Bool {
  uint8_t bits;

  static Bool from(bool value) { return {value}; }
  uint8_t widen() const { return bits != 0; }
};

template <class T>
constexpr bool kIsShortFloat = std::is_same_v<T, Half> || std::is_same_v<T, BFloat>;

// Defined for every value: floats truncate, then wrap like integers; NaN and what int64 cannot hold become its minimum.
template <class To, class From>
inline To convert(From value) {
  if constexpr (std::is_same_v<To, From>) {
    return value;
  } else if constexpr (std::is_class_v<From>) {
    return convert<To>(value.widen());
  } else if constexpr (std::is_same_v<To, Bool>) {
    return Bool::from(value != 0);
  } else if constexpr (kIsShortFloat<To>) {
    return To::from(static_cast<float>(value));
  } else if constexpr (std::is_floating_point_v<From> && std::is_integral_v<To>) {
    const bool fits = value >= From(-0x1p63) && value < From(0x1p63);
    return static_cast<To>(fits ? static_cast<int64_t>(value) : std::numeric_limits<int64_t>::min());
  } else {
    return static_cast<To>(value);
  }
}

}  // namespace sw
