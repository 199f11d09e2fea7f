#include "support/rows.h"

namespace sw {
namespace {

constexpr int64_t kNowhere = std::numeric_limits<int64_t>::max();

template <class T>
inline bool matches(T value, T wanted) {
  return (value == wanted) | ((value != value) & (wanted != wanted));
}

template <class T>
class Search {
 public:
  Search(const Array& in, DType type, int dim) : in_(in), type_(type), length_(in.shape[dim]), step_(in.strides[dim]) {}

  // One row, in stretches that are each tested as a whole, which vectorises.
  int64_t along(int64_t start, T wanted) const {
    constexpr int64_t kStretch = 128;
    T buffer[kStretch];
    for (int64_t done = 0; done < length_; done += kStretch) {
      const int64_t count = std::min(kStretch, length_ - done);
      const T* const values = read(start + done * step_, step_, count, buffer);
      int found = 0;
      for (int64_t i = 0; i < count; ++i) found |= matches(values[i], wanted);
      for (int64_t i = 0; found; ++i) {
        if (matches(values[i], wanted)) return done + i;
      }
    }
    return kNowhere;
  }

  // `width` rows that start `spacing` apart, from the back, so that the first match is the last one written.
  void across(int64_t* __restrict places, int64_t width, int64_t start, int64_t spacing, const T* wanted) const {
    T buffer[kChunk];
    std::fill_n(places, width, kNowhere);
    for (int64_t i = length_ - 1; i >= 0; --i) {
      const T* const values = read(start + i * step_, spacing, width, buffer);
      for (int64_t j = 0; j < width; ++j) places[j] = matches(values[j], wanted[j]) ? i : places[j];
    }
  }

 private:
  const T* read(int64_t start, int64_t step, int64_t count, T* buffer) const {
    return reinterpret_cast<const T*>(denseRun(in_, start, step, count, type_, reinterpret_cast<char*>(buffer)));
  }

  const Array& in_;
  DType type_;
  int64_t length_, step_;
};

template <class T>
void findFirst(const Call& call, DType type) {
  const Array &out = call.array(0), &in = call.array(1), &wanted = call.array(2);
  const int dim = call.dim(0, in);
  requireCollapsed(out, in, dim);
  requireCollapsed(wanted, in, dim);
  int64_t* const indices = out.as<int64_t>();
  const int64_t offset = call.integer(1), step = in.strides[dim];
  const Search<T> search(in, type, dim);
  const int64_t grain = std::max<int64_t>(kGrain / std::max<int64_t>(in.shape[dim], 1), step == 1 ? 1 : kChunk / 2);
  Walk(in, dim).add(wanted).add(out).run(grain, [&](const Row& row) {
    for (int64_t done = 0; done < row.count; done += kChunk) {
      const int64_t width = std::min(kChunk, row.count - done), start = row.offsets[0] + done * row.steps[0];
      T values[kChunk];
      int64_t places[kChunk];
      convertRow(reinterpret_cast<char*>(values), type, 1, wanted.at(row.offsets[1] + done * row.steps[1]),
                 wanted.dtype, row.steps[1], width);
      if (width >= 4 && row.steps[0] < step) {
        search.across(places, width, start, row.steps[0], values);
      } else {
        for (int64_t j = 0; j < width; ++j) places[j] = search.along(start + j * row.steps[0], values[j]);
      }
      for (int64_t j = 0; j < width; ++j) {
        indices[row.offsets[2] + (done + j) * row.steps[2]] = places[j] == kNowhere ? kNowhere : places[j] + offset;
      }
    }
  });
}

}  // namespace

// Arrays: int64 out, in, the value that each row is searched for. Scalars: the dim, and an offset to add to each index.
// NaN equals NaN. A row without the value gives the greatest int64.
SW_KERNEL(firstEqual) {
  const DType type = computeType(call.array(1).dtype);
  if (type == DType::Float32) return findFirst<float>(call, type);
  if (type == DType::Float64) return findFirst<double>(call, type);
  findFirst<int64_t>(call, DType::Int64);
}

}  // namespace sw
