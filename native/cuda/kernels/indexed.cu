// Reading and writing a target at indices. An index outside the target belongs to another shard.
#include "cuda/kernels/support/grid.h"
#include "cuda/kernels/support/ref.h"
#include "cuda/kernels/support/walk.h"
#include "shared/functions/arithmetic.h"

namespace sw {

// The dim of a target that is indexed.
struct Indexed {
  // `whole` is added to a negative index.
  uint64_t first, whole, length;
  int64_t stride;

  // The offset along the dim, or -1.
  SW_INLINE int64_t offsetOf(int64_t index) const {
    const uint64_t place = index + (index < 0 ? whole : 0) - first;
    return place < length ? static_cast<int64_t>(place) * stride : -1;
  }
};

// The last operand of `walk` is the class.
template <class Word>
__global__ void oneHot(Walk<3> walk, Ref out, Ref indices, Ref on, Ref off) {
  const Word hot = on.word<Word>(0), cold = off.word<Word>(0);
  forEachItem(walk.size, [&](int64_t i) {
    const auto at = walk.at(i);
    out.set(at[0], indices.get<int64_t>(at[1]) == at[2] ? hot : cold);
  });
}

template <class Word>
__global__ void readIndexed(Walk<3> walk, Ref out, Ref index, Ref target, Indexed along, uint64_t absent) {
  forEachItem(walk.size, [&](int64_t i) {
    const auto at = walk.at(i);
    const int64_t offset = along.offsetOf(index.get<int64_t>(at[1]));
    out.set(at[0], offset < 0 ? static_cast<Word>(absent) : target.word<Word>(at[2] + offset));
  });
}

// An entry is an index with its run of values. This notes where each goes in the target, or -1, and where it comes
// from. The operands of `entries` are the index, the target and the values.
__global__ void addressEntries(Walk<3> entries, Ref index, Indexed along, Ref addresses, int64_t* origins) {
  forEachItem(entries.size, [&](int64_t i) {
    const auto at = entries.at(i);
    const int64_t offset = along.offsetOf(index.get<int64_t>(at[0]));
    addresses.store<int64_t>(i, offset < 0 ? -1 : at[1] + offset);
    origins[i] = at[2];
  });
}

// The entries are sorted by address. One thread writes all that meet in one place, in order, so no sum depends on
// how threads are scheduled. The operands of `run` are the target and the values.
template <bool kAdds>
__global__ void writeEntries(int64_t count, Walk<2> run, Ref addresses, const int64_t* origins, Ref target,
                             Ref values) {
  forEachItem(count * run.size, [&](int64_t item) {
    const int64_t entry = item / run.size, address = addresses.load<int64_t>(entry);
    const auto meets = [&](int64_t other) {
      return other >= 0 && other < count && addresses.load<int64_t>(other) == address;
    };
    if (address < 0 || meets(kAdds ? entry - 1 : entry + 1)) return;
    const auto at = run.at(item - entry * run.size);
    target.withStored([&](auto zero) {
      using T = decltype(zero);
      if constexpr (kAdds) {
        T sum = target.get<T>(address + at[0]);
        for (int64_t each = entry; meets(each); ++each) {
          const T value = values.get<T>(origins[each] + at[1]);
          if constexpr (std::is_class_v<T>) {
            sum = convert<T>(sum.widen() + value.widen());
          } else {
            sum = fn::Add{}(sum, value);
          }
        }
        target.set(address + at[0], sum);
      } else {
        target.set(address + at[0], values.get<T>(origins[entry] + at[1]));
      }
    });
  });
}

__global__ void foldIndex(Walk<2> walk, int64_t* addresses, Ref index, Indexed along) {
  forEachItem(walk.size, [&](int64_t i) {
    const auto at = walk.at(i);
    const int64_t address = addresses[at[0]], offset = along.offsetOf(index.get<int64_t>(at[1]));
    addresses[at[0]] = address != 0 && offset >= 0 ? address + offset : 0;
  });
}

}  // namespace sw
