// What a kernel receives, and how it gets its name.
#pragma once

#include <cstdint>
#include <stdexcept>

#include "support/dtype.h"

namespace sw {

constexpr int kMaxDims = 16;
constexpr int kMaxArrays = 12;
constexpr int kMaxScalars = 64;

// The caller sees a failed requirement as an error of code KERNEL.
inline void require(bool holds, const char* requirement) {
  if (__builtin_expect(!holds, 0)) throw std::invalid_argument(requirement);
}

// A strided array. Every element that its shape and strides name is known to lie inside its buffer, so a kernel need
// only check that its arrays fit each other, and the indices that it reads from them.
struct Array {
  char* data;
  DType dtype;
  int ndim;
  int64_t size;
  int64_t shape[kMaxDims];
  int64_t strides[kMaxDims];  // In elements, never negative.

  char* at(int64_t offset) const { return data + offset * itemSize(dtype); }

  template <class T>
  T* as() const {
    require(sizeof(T) == itemSize(dtype), "an array has the wrong dtype");
    return reinterpret_cast<T*>(data);
  }

  bool contiguous() const {
    int64_t expected = 1;
    for (int d = ndim - 1; d >= 0; --d) {
      if (shape[d] != 1 && strides[d] != expected) return size == 0;
      expected *= shape[d];
    }
    return true;
  }
};

class Call {
 public:
  int arrayCount() const { return arrayCount_; }
  int scalarCount() const { return scalarCount_; }

  const Array& array(int i) const {
    require(i >= 0 && i < arrayCount_, "an array is missing");
    return arrays_[i];
  }

  double real(int i) const { return scalar(i).real; }
  // Exact for a bigint, which is taken modulo 2^64.
  int64_t integer(int i) const { return scalar(i).integer; }

  // A scalar that names a dim of `array`.
  int dim(int i, const Array& array) const {
    require(integer(i) >= 0 && integer(i) < array.ndim, "a dim is out of range");
    return static_cast<int>(integer(i));
  }

  DType dtype(int i) const {
    require(integer(i) >= 0 && integer(i) < kDTypeCount, "a dtype is unknown");
    return static_cast<DType>(integer(i));
  }

  // An array of one int64, in which a kernel leaves a count or the position of a fault.
  int64_t& word(int i) const {
    require(array(i).dtype == DType::Int64 && array(i).size == 1, "a word must be one int64");
    return *array(i).as<int64_t>();
  }

 private:
  friend class FrameReader;
  struct Scalar {
    double real;
    int64_t integer;
  };

  const Scalar& scalar(int i) const {
    require(i >= 0 && i < scalarCount_, "a scalar is missing");
    return scalars_[i];
  }

  int arrayCount_, scalarCount_;
  Array arrays_[kMaxArrays];
  Scalar scalars_[kMaxScalars];
};

// The kernels form a list through these, so that adding one touches no other file.
struct KernelEntry {
  KernelEntry(const char* name, void (*run)(Call&)) : name(name), run(run), next(first) { first = this; }

  const char* name;
  void (*run)(Call&);
  const KernelEntry* next;
  static inline const KernelEntry* first = nullptr;
};

}  // namespace sw

// Defines the kernel that `device.launch(name, arrays, scalars)` calls. Outputs come first among the arrays.
#define SW_KERNEL(name)                                            \
  static void name##Kernel(::sw::Call& call);                      \
  static const ::sw::KernelEntry name##Entry(#name, name##Kernel); \
  static void name##Kernel(::sw::Call& call)
