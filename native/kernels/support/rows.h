// For kernels that work along one dim.
#pragma once

#include <algorithm>
#include <memory>

#include "support/map.h"
#include "support/walk.h"

namespace sw {

inline void requireCollapsed(const Array& collapsed, const Array& array, int dim) {
  require(collapsed.ndim == array.ndim, "the arrays must have the same dims");
  for (int d = 0; d < array.ndim; ++d) {
    require(collapsed.shape[d] == (d == dim ? 1 : array.shape[d]), "an array must keep the reduced dim at length 1");
  }
}

inline void requireSameShape(const Array& a, const Array& b) {
  require(a.ndim == b.ndim && std::equal(a.shape, a.shape + a.ndim, b.shape), "the shapes do not match");
}

// Calls body(rows, length) for each row along the dim in scalar 0, with a dense run of `type` for each of the call's
// first `count` arrays. These have one shape, and the first `outputs` of them are written.
inline void forEachRow(const Call& call, int outputs, int count, DType type,
                       FunctionRef<void(char* const*, int64_t)> body) {
  const Array& lead = call.array(0);
  const int dim = call.dim(0, lead);
  const int64_t length = lead.shape[dim], bytes = length * itemSize(type);
  Walk walk(lead, dim);
  for (int k = 1; k < count; ++k) {
    requireSameShape(call.array(k), lead);
    walk.add(call.array(k));
  }
  if (lead.size == 0) return;

  walk.run(kGrain / 4 / length, [&](const Row& row) {
    std::unique_ptr<char[]> buffers[kMaxArrays];
    for (int k = 0; k < count; ++k) {
      if (call.array(k).dtype != type || call.array(k).strides[dim] != 1) buffers[k].reset(new char[bytes]);
    }
    for (int64_t j = 0; j < row.count; ++j) {
      char *places[kMaxArrays], *rows[kMaxArrays];
      for (int k = 0; k < count; ++k) {
        const Array& array = call.array(k);
        places[k] = array.at(row.offsets[k] + j * row.steps[k]);
        rows[k] = buffers[k] ? buffers[k].get() : places[k];
        if (buffers[k] && k >= outputs) convertRow(rows[k], type, 1, places[k], array.dtype, array.strides[dim], length);
      }
      body(rows, length);
      for (int k = 0; k < outputs; ++k) {
        if (buffers[k]) convertRow(places[k], call.array(k).dtype, call.array(k).strides[dim], rows[k], type, 1, length);
      }
    }
  });
}

// Calls `body` with a zero of the float type in which `array` is computed, and that type's name.
template <class Body>
inline void withFloatOf(const Array& array, Body&& body) {
  require(isFloat(array.dtype), "an array must hold floats");
  if (array.dtype == DType::Float64) return body(double{}, DType::Float64);
  body(float{}, DType::Float32);
}

// out = function(inputs...) over the call's arrays, all seen as T, which `type` names.
template <class T, class Function, size_t... k>
void mapAs(const Call& call, DType type, Function function, std::index_sequence<k...> inputs) {
  mapArrays(call, {type, (static_cast<void>(k), type)...}, kGrain,
            [&](char* const* operands, int64_t count) { mapDense<T, T>(operands, count, function, inputs); });
}

// Maps `kInputs` arrays in the float type in which array 1 is computed.
template <size_t kInputs, class Function>
void mapFloatInputs(const Call& call, Function function) {
  withFloatOf(call.array(1), [&](auto zero, DType type) {
    mapAs<decltype(zero)>(call, type, function, std::make_index_sequence<kInputs>{});
  });
}

}  // namespace sw
