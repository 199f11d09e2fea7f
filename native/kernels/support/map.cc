#include "support/map.h"

#include <algorithm>

#include "support/walk.h"

#ifdef __AVX2__
#include <immintrin.h>
#endif

namespace sw {
namespace {

#ifdef __AVX2__
constexpr bool kCanStream = true;

// Copies past the caches, which spares reading the lines that it overwrites. Meanwhile it fetches the inputs' next
// chunks, so that reads and writes overlap.
void stream(char* to, const char* from, int64_t bytes, const char* const* next, int inputs) {
  int64_t i = std::min<int64_t>(bytes, -reinterpret_cast<uintptr_t>(to) & 63);
  std::memcpy(to, from, i);
  for (; i + 64 <= bytes; i += 64) {
    for (int k = 0; k < inputs; ++k) __builtin_prefetch(next[k] + i);
    for (const int64_t at : {i, i + 32}) {
      _mm256_stream_si256(reinterpret_cast<__m256i*>(to + at),
                          _mm256_loadu_si256(reinterpret_cast<const __m256i*>(from + at)));
    }
  }
  std::memcpy(to + i, from + i, bytes - i);
}

void finishStream() { _mm_sfence(); }
#else
constexpr bool kCanStream = false;
void stream(char*, const char*, int64_t, const char* const*, int) {}
void finishStream() {}
#endif

// Whether the output would leave the last cache before anything read it: the call touches more memory than such caches
// usually hold, and does not read the output's lines anyway.
bool outrunsCache(const Call& call) {
  constexpr int64_t kCacheBytes = 32 << 20;
  const Array& out = call.array(0);
  int64_t bytes = 0;
  for (int k = 0; k < call.arrayCount(); ++k) {
    if (k > 0 && call.array(k).data == out.data) return false;
    bytes += call.array(k).size * itemSize(call.array(k).dtype);
  }
  return bytes > kCacheBytes;
}

}  // namespace

void mapArrays(const Call& call, std::initializer_list<DType> typeList, int64_t grain,
               FunctionRef<void(char* const*, int64_t)> loop) {
  const int operands = call.arrayCount();
  require(typeList.size() == static_cast<size_t>(operands), "the number of arrays is wrong");
  const DType* const types = typeList.begin();
  const Array& out = call.array(0);
  Walk walk(out);
  for (int k = 1; k < operands; ++k) walk.add(call.array(k));
  const bool large = kCanStream && out.size > kGrain && out.dtype == types[0] && outrunsCache(call);

  walk.run(grain, [&](const Row& row) {
    alignas(64) char buffers[kMaxArrays][kChunk * 8];
    char* pointers[kMaxArrays];
    bool staged[kMaxArrays];
    const bool streams = large && row.steps[0] == 1 && row.count >= 16 * kChunk;
    int64_t chunk = row.count;
    for (int k = 0; k < operands; ++k) {
      staged[k] = call.array(k).dtype != types[k] || row.steps[k] != 1 || (k == 0 && streams);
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
      loop(pointers, count);
      if (streams) {
        const char* next[kMaxArrays];
        for (int k = 1; k < operands; ++k) next[k] = pointers[k] + (staged[k] ? 0 : count * itemSize(types[k]));
        stream(out.at(row.offsets[0] + done), buffers[0], count * itemSize(out.dtype), next + 1, operands - 1);
      } else if (staged[0]) {
        convertRow(out.at(row.offsets[0] + done * row.steps[0]), out.dtype, row.steps[0], buffers[0], types[0], 1,
                   count);
      }
    }
    if (streams) finishStream();
  });
}

}  // namespace sw
