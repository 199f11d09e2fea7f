// The first k of a stream of items, in time linear in its length and memory linear in k.
#pragma once

#include <algorithm>
#include <cstdint>
#include <vector>

namespace sw {

// Items rank by key, least first, and then by index. They must be offered in rising order of index.
template <class Key>
class Shortlist {
 public:
  struct Item {
    Key key;
    int64_t index;

    bool operator<(const Item& other) const { return key < other.key || (key == other.key && index < other.index); }
  };

  // k is 1 or more.
  explicit Shortlist(int64_t k) : k_(k) {}

  void clear() {
    items_.clear();
    full_ = false;
  }

  // Once it is full, only a key below `bar` can enter.
  bool full() const { return full_; }
  Key bar() const { return bar_; }

  // Returns whether the bar moved.
  bool offer(Key key, int64_t index) {
    if (full_ && !(key < bar_)) return false;
    const Item item{key, index};
    if (k_ <= kFew) {
      if (full_)
        items_.back() = item;
      else
        items_.push_back(item);
      size_t i = items_.size() - 1;
      for (; i > 0 && key < items_[i - 1].key; --i) items_[i] = items_[i - 1];
      items_[i] = item;
      if (items_.size() < k_) return false;
    } else {
      items_.push_back(item);
      if (items_.size() < 2 * k_) return false;
      trim();
    }
    bar_ = items_.back().key;
    return full_ = true;
  }

  // At most k items, in order.
  const std::vector<Item>& finish() {
    if (k_ <= kFew) return items_;
    if (items_.size() > k_) trim();
    std::sort(items_.begin(), items_.end());
    return items_;
  }

 private:
  // So few are kept in order, which keeps the bar as tight as it can be.
  static constexpr size_t kFew = 64;

  void trim() {
    std::nth_element(items_.begin(), items_.begin() + (k_ - 1), items_.end());
    items_.resize(k_);
  }

  size_t k_;
  std::vector<Item> items_;
  bool full_ = false;
  Key bar_{};
};

}  // namespace sw
