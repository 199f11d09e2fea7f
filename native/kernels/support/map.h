// Elementwise kernels. An op supplies one loop over dense operands per arithmetic type; broadcasting, strides, mixed
// dtypes and 16-bit floats are handled here, once, by staging such operands in small buffers.
#pragma once

#include <initializer_list>
#include <utility>

#include "support/kernel.h"
#include "support/pool.h"
#include "support/stream.h"

namespace sw {

// The most elements that staging hands to a loop at once.
constexpr int64_t kChunk = 512;

// Presents `count` elements of a row as a dense run of `type`, in place if it is one already and else in `buffer`.
inline const char* denseRun(const Array& array, int64_t offset, int64_t step, int64_t count, DType type, char* buffer) {
  if (array.dtype == type && (step == 1 || count == 1)) return array.at(offset);
  convertRow(buffer, type, 1, array.at(offset), array.dtype, step, count);
  return buffer;
}

// Gets the dense operands, the output first, and their length. With `streams`, the output is whole lines of an array
// that is too large for the caches, and the loop should write past them.
using DenseLoop = FunctionRef<void(char* const* operands, int64_t count, bool streams)>;

// Runs `loop` over the call's arrays: the output, then inputs that broadcast to it. `types` are the dtypes in which the
// loop sees them. The output may be one of the inputs.
void mapArrays(const Call& call, std::initializer_list<DType> types, int64_t grain, DenseLoop loop);

template <class Out, class In, class Function, size_t... k>
void mapDense(char* const* operands, int64_t count, bool streams, Function function, std::index_sequence<k...>) {
  const In* const in[] = {reinterpret_cast<const In*>(operands[k + 1])...};
  writeTerms(reinterpret_cast<Out*>(operands[0]), 0, count, streams,
             [&](int64_t i) { return static_cast<Out>(function(in[k][i]...)); });
}

}  // namespace sw
