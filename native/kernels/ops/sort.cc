// The first k elements along a dim in stable order: a sort if k is the whole length, and otherwise a top-k.
#include <array>
#include <memory>

#include "support/shortlist.h"
#include "support/sort_key.h"
#include "support/walk.h"

namespace sw {
namespace {

// One row of the input.
struct Line {
  const Array& array;
  int64_t offset, step, length;
  bool descending;

  // Calls body(keys, first, count) on the chunks of [begin, end).
  template <class Key, class Body>
  void scan(int64_t begin, int64_t end, Body body) const {
    alignas(64) Key keys[kChunk];
    for (int64_t first = begin; first < end; first += kChunk) {
      const int count = static_cast<int>(std::min(kChunk, end - first));
      readKeys(keys, array, offset + first * step, step, count, descending);
      body(keys, first, count);
    }
  }
};

// Orders whole rows, keeping its memory from one to the next.
template <class Key>
class Sorter {
 public:
  struct Item {
    Key key;
    uint32_t index;
  };

  explicit Sorter(int64_t length) : length_(length), memory_(new Item[2 * length]) {}

  const Item* order(const Line& line) {
    Item *items = memory_.get(), *spare = items + length_;
    if (length_ <= kShort) {
      // Each element's place is the number that come before it, which takes no branch to count.
      line.scan<Key>(0, length_, [&](const Key* keys, int64_t, int count) {
        for (int i = 0; i < count; ++i) {
          int place = 0;
          for (int j = 0; j < count; ++j) place += (keys[j] < keys[i]) | ((keys[j] == keys[i]) & (j < i));
          items[place] = {keys[i], static_cast<uint32_t>(i)};
        }
      });
      return items;
    }
    parallelFor(length_, kGrain, [&](int64_t begin, int64_t end) {
      line.scan<Key>(begin, end, [&](const Key* keys, int64_t first, int count) {
        for (int i = 0; i < count; ++i) items[first + i] = {keys[i], static_cast<uint32_t>(first + i)};
      });
    });
    Key varying = 0;
    for (int64_t i = 0; i < length_; ++i) varying |= items[i].key ^ items[0].key;
    for (unsigned shift = 0; shift < 8 * sizeof(Key); shift += 8) {
      if ((varying >> shift & 255) == 0) continue;
      distribute(spare, items, shift);
      std::swap(items, spare);
    }
    return items;
  }

 private:
  static constexpr int64_t kShort = 64;

  // One stable pass of a radix sort. Each thread counts, and then places, its own part of the row.
  void distribute(Item* to, const Item* from, unsigned shift) {
    const int64_t parts = std::clamp<int64_t>(length_ / kGrain, 1, threadCount());
    places_.assign(parts, {});
    const auto forItems = [&](auto visit) {
      parallelFor(parts, 1, [&](int64_t begin, int64_t end) {
        for (int64_t part = begin; part < end; ++part) {
          auto places = places_[part];
          const unsigned own = shift;
          for (const Item *item = from + length_ * part / parts, *last = from + length_ * (part + 1) / parts;
               item < last; ++item) {
            visit(places[item->key >> own & 255], *item);
          }
          places_[part] = places;
        }
      });
    };
    forItems([](uint32_t& count, Item) { ++count; });
    uint32_t next = 0;
    for (int digit = 0; digit < 256; ++digit) {
      for (auto& places : places_) next += std::exchange(places[digit], next);
    }
    forItems([to](uint32_t& place, Item item) { to[place++] = item; });
  }

  int64_t length_;
  std::unique_ptr<Item[]> memory_;
  std::vector<std::array<uint32_t, 256>> places_;
};

template <class Key>
const typename Shortlist<Key>::Item* selectFirst(Shortlist<Key>& best, const Line& line) {
  constexpr int kStretch = 32;
  best.clear();
  line.scan<Key>(0, line.length, [&](const Key* keys, int64_t first, int count) {
    for (int from = 0; from < count; from += kStretch) {
      const int to = std::min(from + kStretch, count);
      if (best.full() && to - from == kStretch) {
        const Key bar = best.bar();
        Key hopeful = 0;
#pragma GCC unroll 1
        for (int i = 0; i < kStretch; ++i) hopeful += keys[from + i] < bar;
        if (hopeful == 0) continue;
      }
      for (int i = from; i < to; ++i) best.offer(keys[i], first + i);
    }
  });
  return best.finish().data();
}

}  // namespace

// Arrays: values, int64 indices, input, and perhaps int64 labels like the input, which then stand for the positions.
// Scalars: dim, descending, the number to add to each position.
SW_KERNEL(sort) {
  const Array &values = call.array(0), &indices = call.array(1), &in = call.array(2);
  const bool labelled = call.arrayCount() > 3, descending = call.integer(1) != 0;
  const Array& labels = labelled ? call.array(3) : in;
  const int dim = call.dim(0, in);
  require(values.ndim == in.ndim && indices.ndim == in.ndim && labels.ndim == in.ndim && values.dtype == in.dtype,
          "the arrays must be alike");
  const int64_t length = in.shape[dim], k = values.shape[dim], base = call.integer(2);
  require(k <= length && indices.shape[dim] == k && labels.shape[dim] == length, "the lengths do not fit");
  require(indices.dtype == DType::Int64 && (!labelled || labels.dtype == DType::Int64), "indices must be int64");
  if (values.size == 0) return;
  const bool selects = k <= length / 16 || length >> 32 != 0;

  Walk walk(values, dim);
  walk.add(indices).add(in).add(labels).run(kGrain / 4 / length, [&](const Row& rows) {
    const auto at = [&](int operand, int64_t row) { return rows.offsets[operand] + row * rows.steps[operand]; };
    const auto lineAt = [&](int64_t row) { return Line{in, at(2, row), in.strides[dim], length, descending}; };
    // The values are copied, not decoded from their keys, which keeps the sign of a zero and the bits of a NaN.
    const auto write = [&](int64_t row, const auto* items) {
      parallelFor(k, kGrain, [&](int64_t begin, int64_t end) {
        withWordType(in.dtype, [&](auto word) {
          using Word = decltype(word);
          Word* const to = values.as<Word>() + at(0, row);
          const Word* const from = in.as<Word>() + at(2, row);
          const int64_t toStep = values.strides[dim], fromStep = in.strides[dim];
          for (int64_t i = begin; i < end; ++i) to[i * toStep] = from[items[i].index * fromStep];
        });
        int64_t* const to = indices.as<int64_t>() + at(1, row);
        const int64_t* const from = labelled ? labels.as<int64_t>() + at(3, row) : nullptr;
        const int64_t toStep = indices.strides[dim], fromStep = labels.strides[dim], first = base;
        for (int64_t i = begin; i < end; ++i)
          to[i * toStep] = from ? from[items[i].index * fromStep] : first + items[i].index;
      });
    };
    withKeyType(in.dtype, [&](auto key) {
      using Key = decltype(key);
      if (selects) {
        Shortlist<Key> best(k);
        for (int64_t row = 0; row < rows.count; ++row) write(row, selectFirst(best, lineAt(row)));
      } else {
        Sorter<Key> sorter(length);
        for (int64_t row = 0; row < rows.count; ++row) write(row, sorter.order(lineAt(row)));
      }
    });
  });
}

}  // namespace sw
