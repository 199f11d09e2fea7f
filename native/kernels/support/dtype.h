// From a dtype that is known only at run time to code for its type.
#pragma once

#include <cstring>
#include <stdexcept>

#include "shared/dtype.h"

namespace sw {

// Calls `body` with a zero of the type in which `dtype` is stored.
template <class Body>
inline decltype(auto) withStoredType(DType dtype, Body&& body) {
  switch (dtype) {
    case DType::Bool:
      return body(Bool{});
    case DType::Uint8:
      return body(uint8_t{});
    case DType::Int8:
      return body(int8_t{});
    case DType::Int16:
      return body(int16_t{});
    case DType::Int32:
      return body(int32_t{});
    case DType::Int64:
      return body(int64_t{});
    case DType::Float16:
      return body(Half{});
    case DType::BFloat16:
      return body(BFloat{});
    case DType::Float32:
      return body(float{});
    default:
      return body(double{});
  }
}

// Calls `body` with a zero of the arithmetic type for `dtype`: uint8_t for bool, float for the 16-bit floats.
template <class Body>
inline decltype(auto) withComputeType(DType dtype, Body&& body) {
  switch (computeType(dtype)) {
    case DType::Bool:
    case DType::Uint8:
      return body(uint8_t{});
    case DType::Int8:
      return body(int8_t{});
    case DType::Int16:
      return body(int16_t{});
    case DType::Int32:
      return body(int32_t{});
    case DType::Int64:
      return body(int64_t{});
    case DType::Float32:
      return body(float{});
    default:
      return body(double{});
  }
}

// Calls `body` with a zero of the unsigned type of the same size, for kernels that only move elements.
template <class Body>
inline decltype(auto) withWordType(DType dtype, Body&& body) {
  switch (itemSize(dtype)) {
    case 1:
      return body(uint8_t{});
    case 2:
      return body(uint16_t{});
    case 4:
      return body(uint32_t{});
    default:
      return body(uint64_t{});
  }
}

// Converts `count` elements. Steps are in elements; a source step of 0 repeats one element.
void convertRow(char* to, DType toType, int64_t toStep, const char* from, DType fromType, int64_t fromStep,
                int64_t count);

}  // namespace sw
