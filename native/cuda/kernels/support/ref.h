// An array as a kernel's parameter. Its dtype is known only at run time, which costs a branch that all threads take
// alike, and saves compiling a kernel for each mixture of dtypes.
#pragma once

#include "shared/dtype.h"

namespace sw {

// src/device/cuda/launch.ts packs it. Offsets are in elements.
struct Ref {
  // Null for an immediate: an array whose one value is in `bits`. None is ever written.
  char* data;
  // Of the dtype, or -1 if the array is absent.
  int64_t code;
  uint64_t bits;

  SW_INLINE bool present() const { return code >= 0; }
  SW_INLINE DType dtype() const { return static_cast<DType>(code); }

  // The bits of an element, for an unsigned `Word` of the dtype's size.
  template <class Word>
  SW_INLINE Word word(int64_t offset) const {
    return data ? reinterpret_cast<const Word*>(data)[offset] : static_cast<Word>(bits);
  }

  // An element of an array that is known to be stored as `Stored`.
  template <class Stored>
  SW_INLINE Stored get(int64_t offset) const {
    return bitCast<Stored>(word<std::make_unsigned_t<Stored>>(offset));
  }

  template <class Stored>
  SW_INLINE void set(int64_t offset, Stored value) const {
    using Word = std::make_unsigned_t<Stored>;
    reinterpret_cast<Word*>(data)[offset] = bitCast<Word>(value);
  }

  // An element of any dtype, converted as on the CPU.
  template <class T>
  SW_INLINE T load(int64_t offset) const {
    if (dtype() == kUsual<T>) return convert<T>(get<Usual<T>>(offset));
    if constexpr (std::is_floating_point_v<T>) {
      if (dtype() == kNarrower<T>) return convert<T>(get<Narrower<T>>(offset));
    }
    return loadAny<T>(*this, offset);
  }

  template <class T>
  SW_INLINE void store(int64_t offset, T value) const {
    if (dtype() == kUsual<T>) return set(offset, convert<Usual<T>>(value));
    if constexpr (std::is_floating_point_v<T>) {
      if (dtype() == kNarrower<T>) return set(offset, convert<Narrower<T>>(value));
    }
    storeAny(*this, offset, value);
  }

  // Calls `body` with a zero of the type in which the array is stored.
  template <class Body>
  SW_INLINE auto withStored(Body body) const {
    const DType type = dtype();
    if (type == DType::Float32) return body(float{});
    if (type == DType::BFloat16) return body(BFloat{});
    if (type == DType::Int64) return body(int64_t{});
    if (type == DType::Float64) return body(double{});
    if (type == DType::Float16) return body(Half{});
    if (type == DType::Bool) return body(Bool{});
    if (type == DType::Int32) return body(int32_t{});
    if (type == DType::Uint8) return body(uint8_t{});
    if (type == DType::Int8) return body(int8_t{});
    return body(int16_t{});
  }

 private:
  // Only the dtypes that a type is mostly used with are converted in line, which keeps kernels quick to compile.
  template <class T>
  using Usual = std::conditional_t<std::is_floating_point_v<T>, T, int64_t>;
  template <class T>
  using Narrower = std::conditional_t<sizeof(T) == 8, float, BFloat>;
  template <class T>
  static constexpr DType kUsual = !std::is_floating_point_v<T> ? DType::Int64
                                  : sizeof(T) == 8             ? DType::Float64
                                                               : DType::Float32;
  template <class T>
  static constexpr DType kNarrower = sizeof(T) == 8 ? DType::Float32 : DType::BFloat16;

  template <class T>
  static __noinline__ T loadAny(Ref ref, int64_t offset) {
    return ref.withStored([&](auto zero) { return convert<T>(ref.get<decltype(zero)>(offset)); });
  }

  template <class T>
  static __noinline__ void storeAny(Ref ref, int64_t offset, T value) {
    ref.withStored([&](auto zero) { ref.set(offset, convert<decltype(zero)>(value)); });
  }
};

// The elements of an array along one dim.
struct Line {
  Ref array;
  int64_t first, step;

  template <class T>
  SW_INLINE T load(int64_t i) const {
    return array.load<T>(first + i * step);
  }

  template <class T>
  SW_INLINE void store(int64_t i, T value) const {
    array.store(first + i * step, value);
  }
};

}  // namespace sw
