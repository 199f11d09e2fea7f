// For kernels that work along one dim.
#pragma once

#include <algorithm>
#include <memory>

#include "support/lanes.h"
#include "support/map.h"
#include "support/stream.h"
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

// A few rows of each operand, as dense runs. A short row's statistics take longer to come out of the pipeline than to
// go in, so a kernel makes each pass over all of the rows before it starts the next.
struct RowBatch {
  static constexpr int kMost = 8;
  int count;
  int64_t length;
  char* starts[kMaxArrays];
  int64_t spacings[kMaxArrays];  // In bytes.
  // Where the rows of operand 0 go, if past the caches.
  char* streamed;
  int64_t streamedSpacing;

  template <class T>
  T* row(int operand, int r) const {
    return reinterpret_cast<T*>(starts[operand] + r * spacings[operand]);
  }

  // The one way to give row r of operand 0 its values, which are term(0) and on. Until then it is working memory.
  template <class T, class Term>
  __attribute__((always_inline)) void finish(int r, Term term) const {
    T* const out = streamed ? reinterpret_cast<T*>(streamed + r * streamedSpacing) : row<T>(0, r);
    int64_t done = 0;
    if (streamed) {
      const WholeLines lines(out, length, sizeof(T));
      for (int64_t i = 0; i < lines.begin; ++i) out[i] = term(i);
      writeTerms(out, lines.begin, lines.end, true, term);
      done = lines.end;
    }
    writeTerms(out, done, length, false, term);
  }
};

// Calls `body` on all rows along the dim in scalar 0 of the call's first `operands` arrays, seen as `type`. These have
// one shape, and the first `outputs` of them are written.
inline void forEachBatch(const Call& call, int outputs, int operands, DType type,
                         FunctionRef<void(const RowBatch&)> body) {
  const Array& lead = call.array(0);
  const int dim = call.dim(0, lead);
  const int64_t length = lead.shape[dim], bytes = length * itemSize(type);
  struct alignas(kLineBytes) Line {
    char bytes[kLineBytes];
  };
  Walk walk(lead, dim);
  for (int k = 1; k < operands; ++k) {
    requireSameShape(call.array(k), lead);
    walk.add(call.array(k));
  }
  if (lead.size == 0) return;

  const int64_t most = std::clamp<int64_t>(kAheadBytes / bytes, 1, RowBatch::kMost);
  const bool streams =
      lead.dtype == type && lead.strides[dim] == 1 && bytes >= 1024 && bytes <= 16384 && outrunsCache(call);
  walk.run(kGrain / 4 / length, [&](const Row& row) {
    std::unique_ptr<Line[]> buffers[kMaxArrays];
    RowBatch batch;
    batch.length = length;
    batch.streamedSpacing = row.steps[0] * itemSize(type);
    for (int k = 0; k < operands; ++k) {
      if (call.array(k).dtype != type || call.array(k).strides[dim] != 1 || (k == 0 && streams)) {
        buffers[k].reset(new Line[most * bytes / kLineBytes + 1]);
      }
      batch.spacings[k] = buffers[k] ? bytes : row.steps[k] * itemSize(type);
    }
    for (int64_t done = 0; done < row.count; done += most) {
      batch.count = static_cast<int>(std::min(most, row.count - done));
      const auto place = [&](int k, int r) { return call.array(k).at(row.offsets[k] + (done + r) * row.steps[k]); };
      for (int k = 0; k < operands; ++k) {
        const Array& array = call.array(k);
        batch.starts[k] = buffers[k] ? buffers[k][0].bytes : place(k, 0);
        for (int r = 0; buffers[k] && k >= outputs && r < batch.count; ++r) {
          convertRow(batch.row<char>(k, r), type, 1, place(k, r), array.dtype, array.strides[dim], length);
        }
      }
      batch.streamed = streams ? place(0, 0) : nullptr;
      body(batch);
      for (int k = streams ? 1 : 0; k < outputs; ++k) {
        const Array& array = call.array(k);
        for (int r = 0; buffers[k] && r < batch.count; ++r) {
          convertRow(place(k, r), array.dtype, array.strides[dim], batch.row<char>(k, r), type, 1, length);
        }
      }
    }
    if (streams) finishStream();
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
            [&](char* const* operands, int64_t count, bool streams) {
              mapDense<T, T>(operands, count, streams, function, inputs);
            });
}

// Maps `kInputs` arrays in the float type in which array 1 is computed.
template <size_t kInputs, class Function>
void mapFloatInputs(const Call& call, Function function) {
  withFloatOf(call.array(1), [&](auto zero, DType type) {
    mapAs<decltype(zero)>(call, type, function, std::make_index_sequence<kInputs>{});
  });
}

}  // namespace sw
