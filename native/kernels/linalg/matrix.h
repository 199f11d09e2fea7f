// Strided matrices of any dtype, and batches of them.
#pragma once

#include <cstdint>
#include <new>
#include <type_traits>

#include "support/kernel.h"

namespace sw {

// The dtype of one of the types that products accumulate in.
template <class T>
constexpr DType kDTypeOf = std::is_same_v<T, float>    ? DType::Float32
                           : std::is_same_v<T, double> ? DType::Float64
                                                       : DType::Int64;

// Calls `body` with a zero of the type in which products of the float `dtype` accumulate.
template <class Body>
void withRealType(DType dtype, Body&& body) {
  require(isFloat(dtype), "the arrays must hold floats");
  dtype == DType::Float64 ? body(double{}) : body(float{});
}

constexpr int64_t ceilDiv(int64_t a, int64_t b) { return (a + b - 1) / b; }
constexpr int64_t roundUp(int64_t a, int64_t b) { return ceilDiv(a, b) * b; }

struct Matrix {
  char* data;
  DType dtype;
  int64_t rows, cols;
  int64_t rowStep, colStep;  // In elements.

  template <class T>
  static Matrix over(T* data, int64_t rows, int64_t cols, int64_t rowStep) {
    return {reinterpret_cast<char*>(data), kDTypeOf<T>, rows, cols, rowStep, 1};
  }

  char* at(int64_t row, int64_t col) const { return data + (row * rowStep + col * colStep) * itemSize(dtype); }
  Matrix transposed() const { return {data, dtype, cols, rows, colStep, rowStep}; }
  Matrix block(int64_t row, int64_t col, int64_t height, int64_t width) const {
    return {at(row, col), dtype, height, width, rowStep, colStep};
  }
  Matrix rowRange(int64_t row, int64_t height) const { return block(row, 0, height, cols); }

  // Whether each row is a plain run of T.
  template <class T>
  bool hasDenseRows() const {
    return dtype == kDTypeOf<T> && (colStep == 1 || cols == 1);
  }

  template <class T>
  T* as() const {
    return reinterpret_cast<T*>(data);
  }
};

// Converts and copies between matrices of one shape that do not overlap.
void copyMatrix(const Matrix& to, const Matrix& from);

// An array seen as one matrix per index of its leading dims.
struct Batch {
  // Which of the matrix's dims the array has, as its last ones. The others have length 1.
  enum Dims { kNeither = 0, kRows = 1, kCols = 2, kBoth = 3 };

  explicit Batch(const Array& array, Dims dims = kBoth);

  // Takes the leading dims of `lead`, which these must broadcast to.
  Batch& broadcastTo(const Batch& lead);
  // Stretches a matrix dim of length 1 to the given length.
  Batch& stretch(int64_t rows, int64_t cols);

  int64_t count() const;
  // The matrix at a row-major position among the leading dims.
  Matrix operator[](int64_t position) const;

  Matrix first;
  int ndim;
  int64_t shape[kMaxDims], strides[kMaxDims];
};

// Working memory on a cache line boundary, with undefined contents.
template <class T>
class Scratch {
 public:
  explicit Scratch(int64_t count)
      : data_(count <= kInline ? inline_ : static_cast<T*>(::operator new(count * sizeof(T), kAlignment))) {}
  ~Scratch() {
    if (data_ != inline_) ::operator delete(data_, kAlignment);
  }
  Scratch(const Scratch&) = delete;
  Scratch& operator=(const Scratch&) = delete;

  T* data() const { return data_; }

 private:
  // Small products would otherwise spend most of their time in the allocator.
  static constexpr int64_t kInline = 512;
  static constexpr std::align_val_t kAlignment{64};

  alignas(64) T inline_[kInline];
  T* const data_;
};

}  // namespace sw
