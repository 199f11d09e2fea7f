#include "support/map.h"

#include <algorithm>

#include "support/walk.h"

namespace sw {
namespace {

// Whether the array is one dense run of `type` with an element for each of the output's.
bool isPlain(const Array& array, const Array& out, DType type) {
  if (array.dtype != type || array.ndim != out.ndim) return false;
  for (int d = 0; d < out.ndim; ++d) {
    if (array.shape[d] != out.shape[d]) return false;
  }
  return array.contiguous();
}

// Streams the output's whole lines, and writes what lies before and after them as usual.
void mapStreaming(char** pointers, std::initializer_list<DType> types, int64_t count, DenseLoop loop) {
  const auto advance = [&](int64_t length, bool streams) {
    if (length == 0) return;
    loop(pointers, length, streams);
    for (size_t k = 0; k < types.size(); ++k) pointers[k] += length * itemSize(types.begin()[k]);
  };
  const auto [begin, end] = WholeLines(pointers[0], count, itemSize(*types.begin()));
  advance(begin, false);
  advance(end - begin, true);
  advance(count - end, false);
}

}  // namespace

void mapArrays(const Call& call, std::initializer_list<DType> typeList, int64_t grain, DenseLoop loop) {
  const int operands = call.arrayCount();
  require(typeList.size() == static_cast<size_t>(operands), "the number of arrays is wrong");
  const DType* const types = typeList.begin();
  const Array& out = call.array(0);
  char* whole[kMaxArrays];
  int plain = 0;
  for (; plain < operands && isPlain(call.array(plain), out, types[plain]); ++plain)
    whole[plain] = call.array(plain).data;
  // On small arrays, setting up a walk would cost more than the loop.
  if (plain == operands && out.size <= grain) return loop(whole, out.size, false);

  Walk walk(out);
  for (int k = 1; k < operands; ++k) walk.add(call.array(k));
  const bool large = out.size > kGrain && out.dtype == types[0] && outrunsCache(call);

  walk.run(grain, [&](const Row& row) {
    alignas(64) char buffers[kMaxArrays][kChunk * 8];
    char* pointers[kMaxArrays];
    bool staged[kMaxArrays];
    const bool streams = large && row.steps[0] == 1 && row.count >= 16 * kChunk;
    int64_t chunk = row.count;
    for (int k = 0; k < operands; ++k) {
      staged[k] = call.array(k).dtype != types[k] || row.steps[k] != 1;
      if (staged[k]) chunk = kChunk;
    }
    for (int64_t done = 0; done < row.count; done += chunk) {
      const int64_t count = std::min(chunk, row.count - done);
      for (int k = 0; k < operands; ++k) {
        const Array& array = call.array(k);
        char* const start = array.at(row.offsets[k] + done * row.steps[k]);
        pointers[k] = staged[k] ? buffers[k] : start;
        // An input that repeats along the row is still in its buffer from the first chunk.
        if (staged[k] && k > 0 && (done == 0 || row.steps[k] != 0)) {
          convertRow(buffers[k], types[k], 1, start, array.dtype, row.steps[k], count);
        }
      }
      streams ? mapStreaming(pointers, typeList, count, loop) : loop(pointers, count, false);
      if (staged[0]) {
        convertRow(out.at(row.offsets[0] + done * row.steps[0]), out.dtype, row.steps[0], buffers[0], types[0], 1,
                   count);
      }
    }
    if (streams) finishStream();
  });
}

}  // namespace sw
